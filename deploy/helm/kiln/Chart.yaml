apiVersion: v2
name: kiln
description: A continuous-profiling store that takes the place of Grafana Pyroscope
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
