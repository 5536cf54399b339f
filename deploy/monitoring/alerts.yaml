# Prometheus's rules for kiln. docs/monitoring.md says what to do about each alert.
groups:
  - name: kiln
    rules:
      - alert: KilnDown
        expr: up == 0 and on (job, instance) last_over_time(kiln_build_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/monitoring.md#kilndown

      - alert: KilnNotReady
        expr: kiln_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready."
          runbook: docs/monitoring.md#kilnnotready

      - alert: KilnWritesFailing
        expr: |
          sum by (job) (rate(kiln_http_requests_total{route=~"/push.v1.*|.*/ingest|.*v1development.*", status=~"5.."}[5m]))
            / sum by (job) (rate(kiln_http_requests_total{route=~"/push.v1.*|.*/ingest|.*v1development.*"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of writes fail."
          runbook: docs/monitoring.md#kilnwritesfailing

      - alert: KilnQueriesFailing
        expr: |
          sum by (job) (rate(kiln_query_duration_seconds_count{code=~"internal|unavailable|data_loss|deadline_exceeded"}[5m]))
            / sum by (job) (rate(kiln_query_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of queries fail."
          runbook: docs/monitoring.md#kilnqueriesfailing

      - alert: KilnProfilesDiscarded
        expr: |
          sum by (job, tenant, reason) (rate(pyroscope_discarded_samples_total{reason!="dropped_by_relabel_rules"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Profiles of {{ $labels.tenant }} are refused for {{ $labels.reason }}."
          runbook: docs/monitoring.md#kilnprofilesdiscarded

      - alert: KilnWalFailing
        expr: increase(kiln_wal_commit_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log."
          runbook: docs/monitoring.md#kilnwalfailing

      - alert: KilnWalSlow
        expr: histogram_quantile(0.99, rate(kiln_wal_commit_duration_seconds_bucket[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} to sync its log."
          runbook: docs/monitoring.md#kilnwalslow

      - alert: KilnUploadsStuck
        expr: kiln_ingester_spooled_blocks + kiln_ingester_sealed_heads > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not get its profiles to the bucket."
          runbook: docs/monitoring.md#kilnuploadsstuck

      - alert: KilnBucketFailing
        expr: |
          sum by (job, operation) (rate(kiln_bucket_requests_total{result!~"ok|not_found|canceled"}[5m]))
            / sum by (job, operation) (rate(kiln_bucket_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the bucket's {{ $labels.operation }} calls fail."
          runbook: docs/monitoring.md#kilnbucketfailing

      - alert: KilnCompactionStalled
        expr: time() - kiln_compactor_last_success_timestamp_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no whole {{ $labels.kind }} for {{ $value | humanizeDuration }}."
          runbook: docs/monitoring.md#kilncompactionstalled

      - alert: KilnMemoryShareFull
        expr: kiln_memory_used_bytes{share=~"uploads|heads"} / kiln_memory_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used up its memory for {{ $labels.share }}."
          runbook: docs/monitoring.md#kilnmemorysharefull

      - alert: KilnIngesterUnhealthy
        expr: max by (job, state) (kiln_ring_ingesters{state=~"SILENT|LOST"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ingesters that are {{ $labels.state }}: {{ $value }}."
          runbook: docs/monitoring.md#kilningesterunhealthy

      - alert: KilnEtcdUnreachable
        expr: kiln_ring_etcd_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not reach etcd."
          runbook: docs/monitoring.md#kilnetcdunreachable

      - alert: KilnReloadFailing
        expr: kiln_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its new {{ $labels.files }}, and goes on with the old."
          runbook: docs/monitoring.md#kilnreloadfailing

      - alert: KilnCertificateExpiring
        expr: kiln_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.files }} certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left."
          runbook: docs/monitoring.md#kilncertificateexpiring

      - alert: KilnTokensRefused
        expr: sum by (job, reason) (rate(kiln_auth_denials_total{reason!="no_token"}[5m])) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Requests are refused for {{ $labels.reason }}."
          runbook: docs/monitoring.md#kilntokensrefused
