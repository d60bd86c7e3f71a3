FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY src src
ENV UV_PROJECT_ENVIRONMENT=/opt/cladist UV_COMPILE_BYTECODE=1
RUN uv sync --frozen --no-dev --no-editable --extra grpc --extra postgres

FROM python:3.12-slim
COPY --from=build /opt/cladist /opt/cladist
RUN useradd --create-home --home-dir /data cladist
ENV PATH=/opt/cladist/bin:$PATH CLADIST_HOME=/data
USER cladist
VOLUME /data
EXPOSE 8080 8081
ENTRYPOINT ["ae"]
# It listens beyond loopback, so it needs CLADIST_ADMIN_TOKEN or a token in the store.
CMD ["serve", "--host", "0.0.0.0", "--grpc-port", "8081"]
