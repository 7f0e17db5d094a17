# Tarry on PostgreSQL, beside an n8n that has the Tarry node. See docs/install.md.
name: tarry

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tarry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in packaging/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tarry]
      interval: 2s
      retries: 30

  tarry:
    build: ..
    restart: unless-stopped
    stop_grace_period: 40s # the default of 10 s would kill it within --drain
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      TARRY_POSTGRES: postgres://tarry@postgres/tarry
      PGPASSWORD: ${POSTGRES_PASSWORD}
      TARRY_API_KEY: ${TARRY_API_KEY:?set it in packaging/.env}
      TARRY_PUBLIC_URL: ${TARRY_PUBLIC_URL:-http://localhost:8277}
      TARRY_ALLOW_HOST: n8n
    ports: ["127.0.0.1:8277:8277"]

  n8n:
    build:
      context: ..
      dockerfile: packaging/n8n.Dockerfile
    restart: unless-stopped
    environment:
      TARRY_URL: http://tarry:8277
      TARRY_API_KEY: ${TARRY_API_KEY}
      TARRY_N8N_URL: http://n8n:5678
    volumes: ["n8n:/home/node/.n8n"]
    ports: ["127.0.0.1:5678:5678"]

volumes:
  postgres:
  n8n:
