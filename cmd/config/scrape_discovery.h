// cmd/config/scrape_discovery.h: the lists by which a job finds its targets.
#pragma once
#include "cmd/config/record.h"

// Each reads into a struct job.
field_reader read_static_configs;
field_reader read_file_sd_configs;
field_reader read_kubernetes_sd_configs;
