# A server on PostgreSQL. docs/server.md says how to start it.
services:
  server:
    build: .
    # Add your models here, as in: --model openai:gpt-5
    command: serve --host 0.0.0.0 --grpc-port 8081
    environment:
      CLADIST_ADMIN_TOKEN: ${CLADIST_ADMIN_TOKEN:?set it to a long random text}
      CLADIST_STORE: postgresql://cladist@database/cladist
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    # Without TLS, the ports stay on this machine.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    volumes: ["server:/data"]
    init: true
    restart: unless-stopped
    stop_grace_period: 5m # for the model calls in flight, which are paid for
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: cladist
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username cladist
      interval: 2s
      retries: 30

volumes:
  server:
  database:
