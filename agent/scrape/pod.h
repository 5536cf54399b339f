// agent/scrape/pod.h: the candidates that a Kubernetes pod stands for.
#pragma once
#include "agent/scrape/job.h"

struct json_t;

// Appends one for each kind that the pod's annotations ask for or, if `ignores_annotations`, one
// for each port. A pod that is not running has none. They borrow from `pod`.
MUST_USE bool pod_candidates(const struct json_t *pod, bool ignores_annotations,
                             struct arena *arena, candidate_list *out, struct error *err);

// The member at a path such as "metadata.name", or NULL.
struct json_t *json_at(const struct json_t *json, const char *path);

// The same if that is a string.
const char *json_text_at(const struct json_t *json, const char *path);
