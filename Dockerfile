FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY worker worker
RUN python -m venv /opt/placement && /opt/placement/bin/pip install --no-cache-dir -c constraints.txt '.[kubernetes]'

FROM python:3.11-slim
COPY --from=build /opt/placement /opt/placement
ENV PATH=/opt/placement/bin:$PATH PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --no-create-home placement
USER 10001
ENTRYPOINT ["placement-worker"]
CMD ["run"]
