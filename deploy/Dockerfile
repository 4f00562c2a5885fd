# From the top of the repository: docker build -f deploy/Dockerfile -t tickwire .
FROM python:3.13 AS build
COPY pyproject.toml setup.py README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/tickwire && /opt/tickwire/bin/pip install "/source[cluster,metrics,web]"

FROM python:3.13-slim
COPY --from=build /opt/tickwire /opt/tickwire
ENV PATH=/opt/tickwire/bin:$PATH PYTHONUNBUFFERED=1
RUN useradd --uid 1000 --create-home game
USER 1000
# Build your own image on this one, and copy your game's modules here.
WORKDIR /home/game
EXPOSE 7777/udp 7777/tcp
ENTRYPOINT ["tickwire"]
