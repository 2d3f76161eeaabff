FROM python:3.12-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir /source
RUN useradd --create-home toolrail
USER toolrail
ENV TOOLRAIL_BUILDER_BIND=0.0.0.0:8000 TOOLRAIL_EXTERNAL_BIND=0.0.0.0:8001 TOOLRAIL_INTERNAL_BIND=0.0.0.0:8002
ENTRYPOINT ["toolrail"]
CMD ["serve"]
