# Every key is in /usr/share/doc/kiln/docs/configuration.md. After a change: systemctl restart kiln

server:
  # Before you listen on other addresses, set up tokens and TLS: see security.md in that folder.
  http_listen_address: 127.0.0.1
  http_listen_port: 4040

# Without this line, kiln may take 80% of the machine's memory.
memory_limit: 2GiB

# The unit lets kiln write only below /var/lib/kiln.
pyroscopedb:
  data_path: /var/lib/kiln/local
storage:
  backend: filesystem
  filesystem:
    dir: /var/lib/kiln/bucket

limits:
  retention_period: 31d
