// querier/render/message.h: what the read API's answers are made with.
#pragma once
#include "common/message/message.h"
#include "common/model/labels.h"
#include "querier/protocol/querier.pb-c.h"

// Copies a label set into a repeated field, or returns NULL.
MUST_USE Api__LabelPair **message_labels(struct arena *arena, struct labels labels,
                                         struct error *err);
