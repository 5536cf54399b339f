// common/remote/s3/timestamp.h: the times in the answers of S3 and of AWS's credential endpoints.
#pragma once
#include "common/base/error.h"

// Reads a time such as 2024-01-01T00:00:00.5Z, to the second.
MUST_USE bool s3_parse_timestamp(const char *text, int64_t *time_ns, struct error *err);
