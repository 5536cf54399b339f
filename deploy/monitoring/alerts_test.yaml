# For `promtool test rules`. In each test, the alert must fire for the job `sick`, and for no other.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="well", instance="well"}', values: 1x90}
      - {series: 'up{job="sick", instance="sick"}', values: 1 0x90}
      - {series: 'kiln_build_info{job="well", instance="well"}', values: 1x90}
      - {series: 'kiln_build_info{job="sick", instance="sick"}', values: 1 stale}
      - {series: 'up{job="other", instance="other"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnDown", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_ready{job="well", instance="well"}', values: 0x10 1x80}
      - {series: 'kiln_ready{job="sick", instance="sick"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnNotReady", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_http_requests_total{job="well", instance="well", route="/ingest", status="200"}', values: 0+100x90}
      - {series: 'kiln_http_requests_total{job="sick", instance="sick", route="/ingest", status="200"}', values: 0+100x90}
      - {series: 'kiln_http_requests_total{job="sick", instance="sick", route="/push.v1.PusherService/Push", status="503"}', values: 0+5x90}
      - {series: 'kiln_http_requests_total{job="well", instance="well", route="/ingest", status="400"}', values: 0+50x90}
      - {series: 'kiln_http_requests_total{job="well", instance="well", route="/pyroscope/render", status="500"}', values: 0+50x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnWritesFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_query_duration_seconds_count{job="well", instance="well", code="ok"}', values: 0+100x90}
      - {series: 'kiln_query_duration_seconds_count{job="sick", instance="sick", code="ok"}', values: 0+100x90}
      - {series: 'kiln_query_duration_seconds_count{job="sick", instance="sick", code="unavailable"}', values: 0+10x90}
      - {series: 'kiln_query_duration_seconds_count{job="well", instance="well", code="invalid_argument"}', values: 0+50x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnQueriesFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'pyroscope_discarded_samples_total{job="sick", instance="sick", reason="rate_limited"}', values: 0+1x90}
      - {series: 'pyroscope_discarded_samples_total{job="well", instance="well", reason="dropped_by_relabel_rules"}', values: 0+1x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnProfilesDiscarded", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_wal_commit_failures_total{job="well", instance="well"}', values: 0 1x90}
      - {series: 'kiln_wal_commit_failures_total{job="sick", instance="sick"}', values: 0x75 1x15}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnWalFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="well", instance="well", le="1"}', values: 0+100x90}
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="sick", instance="sick", le="1"}', values: 0+90x90}
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="well", instance="well", le="2.5"}', values: 0+100x90}
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="sick", instance="sick", le="2.5"}', values: 0+100x90}
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="well", instance="well", le="+Inf"}', values: 0+100x90}
      - {series: 'kiln_wal_commit_duration_seconds_bucket{job="sick", instance="sick", le="+Inf"}', values: 0+100x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnWalSlow", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_ingester_spooled_blocks{job="well", instance="well"}', values: 0x70 3x20}
      - {series: 'kiln_ingester_spooled_blocks{job="sick", instance="sick"}', values: 1+1x90}
      - {series: 'kiln_ingester_sealed_heads{job="well", instance="well"}', values: 0x90}
      - {series: 'kiln_ingester_sealed_heads{job="sick", instance="sick"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnUploadsStuck", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_bucket_requests_total{job="well", instance="well", operation="get", result="ok"}', values: 0+10x90}
      - {series: 'kiln_bucket_requests_total{job="sick", instance="sick", operation="get", result="ok"}', values: 0+10x90}
      - {series: 'kiln_bucket_requests_total{job="sick", instance="sick", operation="get", result="unavailable"}', values: 0+5x90}
      - {series: 'kiln_bucket_requests_total{job="well", instance="well", operation="get", result="not_found"}', values: 0+5x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnBucketFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_compactor_last_success_timestamp_seconds{job="well", instance="well"}', values: 0x90}
      - {series: 'kiln_compactor_last_success_timestamp_seconds{job="sick", instance="sick"}', values: -20000x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnCompactionStalled", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_memory_used_bytes{job="well", instance="well", share="heads"}', values: 40x90}
      - {series: 'kiln_memory_used_bytes{job="sick", instance="sick", share="heads"}', values: 95x90}
      - {series: 'kiln_memory_limit_bytes{job="well", instance="well", share="heads"}', values: 100x90}
      - {series: 'kiln_memory_limit_bytes{job="sick", instance="sick", share="heads"}', values: 100x90}
      - {series: 'kiln_memory_used_bytes{job="well", instance="well", share="cache"}', values: 100x90}
      - {series: 'kiln_memory_limit_bytes{job="well", instance="well", share="cache"}', values: 100x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnMemoryShareFull", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_ring_ingesters{job="well", instance="well", state="SILENT"}', values: 0x75 1x15}
      - {series: 'kiln_ring_ingesters{job="sick", instance="sick", state="SILENT"}', values: 1x90}
      - {series: 'kiln_ring_ingesters{job="well", instance="well", state="ACTIVE"}', values: 3x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnIngesterUnhealthy", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_ring_etcd_up{job="well", instance="well"}', values: 1x78 0x12}
      - {series: 'kiln_ring_etcd_up{job="sick", instance="sick"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnEtcdUnreachable", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_reload_successful{job="well", instance="well"}', values: 1x78 0x12}
      - {series: 'kiln_reload_successful{job="sick", instance="sick"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnReloadFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_tls_certificate_expiry_timestamp_seconds{job="well", instance="well"}', values: 2000000x90}
      - {series: 'kiln_tls_certificate_expiry_timestamp_seconds{job="sick", instance="sick"}', values: 500000x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnCertificateExpiring", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'kiln_auth_denials_total{job="sick", instance="sick", reason="unknown_token"}', values: 0+4x90}
      - {series: 'kiln_auth_denials_total{job="well", instance="well", reason="no_token"}', values: 0+60x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="KilnTokensRefused", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{job="sick"}', value: 1}]
