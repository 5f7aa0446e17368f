# The proxy starts only once it has a key: docker compose run --rm windowseat keys create NAME
services:
  windowseat:
    build: .
    environment:
      WINDOWSEAT_UPSTREAM: http://ollama:11434
      WINDOWSEAT_WINDOW: "8192"
    ports:
      - 127.0.0.1:11435:11435
    volumes:
      - memory:/data
    depends_on:
      - ollama
    stop_grace_period: 5m # running replies finish first
    restart: unless-stopped

  ollama:
    image: ollama/ollama:0.24.0
    volumes:
      - models:/root/.ollama
    restart: unless-stopped

volumes:
  memory:
  models:
