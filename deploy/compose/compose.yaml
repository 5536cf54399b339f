# kiln over MinIO, with Grafana, for a trial on one machine: docker compose up
# Nothing here asks for a login, so the ports are open only on loopback.
name: kiln

services:
  kiln:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command:
      - -memory-limit=2GiB
      - -storage.backend=s3
      - -storage.s3.endpoint=minio:9000
      - -storage.s3.insecure
      - -storage.s3.bucket-name=profiles
    environment:
      AWS_ACCESS_KEY_ID: kiln
      AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:-kiln-in-compose}
    ports: ["127.0.0.1:4040:4040"]
    volumes: ["kiln:/data"]
    read_only: true
    cap_drop: [ALL]
    depends_on: [minio]
    # kiln exits if MinIO is not up yet.
    restart: unless-stopped
    stop_grace_period: 2m

  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    # On one drive, a folder is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/profiles && exec minio server --certs-dir /data/.certs /data"]
    environment:
      MINIO_ROOT_USER: kiln
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:-kiln-in-compose}
      HOME: /data
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Admin
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./datasources.yaml:/etc/grafana/provisioning/datasources/kiln.yaml:ro"]
    depends_on: [kiln]
    restart: unless-stopped

volumes:
  kiln:
  minio:
