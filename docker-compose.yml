# Toolrail on PostgreSQL. docs/running.md says how to set the two secrets.
services:
  toolrail:
    build: .
    command: ["serve", "--example"]
    environment:
      DATABASE_URL: postgres://toolrail@postgres/toolrail
      # Apart from the URL, so that the password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
      TOOLRAIL_SECRET_KEY: ${TOOLRAIL_SECRET_KEY:?Set TOOLRAIL_SECRET_KEY in .env}
      TOOLRAIL_BUILDER_URL: ${TOOLRAIL_BUILDER_URL:-}
      TOOLRAIL_EXTERNAL_URL: ${TOOLRAIL_EXTERNAL_URL:-}
      TOOLRAIL_INTERNAL_URL: http://toolrail:8002
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: toolrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=toolrail"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
