# The open-world demo on two nodes, for this machine alone:
#     PASSWORD=... docker compose -f deploy/compose.yaml up --build
#     tickwire demo frontier --join localhost:7701
# For other machines, set BIND=0.0.0.0, and HOST to the name by which they know this one.
# The password goes into a URL, so keep to letters and digits.

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database: { condition: service_healthy }
    nats: { condition: service_started }
  environment:
    TICKWIRE_DATABASE: postgresql://tickwire:${PASSWORD:?set a PASSWORD}@database/tickwire
    TICKWIRE_NATS: nats://${PASSWORD}@nats

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tickwire
      POSTGRES_PASSWORD: ${PASSWORD}
    volumes: ["world:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host localhost --username tickwire
      interval: 2s
      retries: 30

  nats:
    image: nats:2
    restart: unless-stopped
    command: --jetstream --auth ${PASSWORD}

  # NATS is on Compose's own network and has no published port, hence --nats-insecure.
  first:
    <<: *node
    command: >-
      world tickwire.demos.frontier.game:Frontier --public --nats-insecure
      --address ${HOST:-localhost}:7701
    ports: ["${BIND:-127.0.0.1}:7701:7777/udp", "${BIND:-127.0.0.1}:7701:7777/tcp"]

  second:
    <<: *node
    command: >-
      world tickwire.demos.frontier.game:Frontier --public --nats-insecure
      --address ${HOST:-localhost}:7702
    ports: ["${BIND:-127.0.0.1}:7702:7777/udp", "${BIND:-127.0.0.1}:7702:7777/tcp"]

volumes:
  world:
