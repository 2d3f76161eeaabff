FROM python:3.12-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir --constraint /source/constraints.txt '/source[otel,uvicorn]'
# A number, so that Kubernetes can tell that it is not root.
RUN useradd --uid 10001 --create-home toolrail && install --directory --owner=toolrail --mode=700 /data
USER 10001
ENV TOOLRAIL_DATA_DIR=/data
ENV TOOLRAIL_BUILDER_BIND=0.0.0.0:8000 TOOLRAIL_EXTERNAL_BIND=0.0.0.0:8001 TOOLRAIL_INTERNAL_BIND=0.0.0.0:8002
VOLUME /data
EXPOSE 8000 8001 8002
ENTRYPOINT ["toolrail"]
CMD ["serve"]
