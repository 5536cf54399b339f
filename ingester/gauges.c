// What the ingester holds, as metrics. They are worked out when asked for, so a write pays nothing.
#include "common/base/lock.h"
#include "ingester/state.h"

enum gauge {
    SEALED_HEADS,
    HEAD_BYTES,
    HEAD_AGE,
    LOG_BYTES,
    SPOOLED_BLOCKS,
    SPOOLED_BYTES,
    GAUGE_COUNT,
};

#define GAUGE(metric_name, text)                                                                   \
    {                                                                                              \
        .name = (metric_name), .kind = METRIC_GAUGE, .help = (text)                                \
    }

static const struct metric_family families[GAUGE_COUNT] = {
    [SEALED_HEADS] = GAUGE("kiln_ingester_sealed_heads", "Heads that wait to be cut into blocks."),
    [HEAD_BYTES] = GAUGE("kiln_ingester_head_bytes", "Memory of all heads."),
    [HEAD_AGE] =
        GAUGE("kiln_ingester_head_age_seconds", "How long the open head has taken writes."),
    [LOG_BYTES] = GAUGE("kiln_wal_held_bytes", "What a restart would replay from the log."),
    [SPOOLED_BLOCKS] = GAUGE("kiln_ingester_spooled_blocks", "Blocks that wait to be uploaded."),
    [SPOOLED_BYTES] = GAUGE("kiln_ingester_spooled_bytes", "The size of those blocks."),
};

static void add_up(struct ingester *ingester, int64_t values[GAUGE_COUNT])
{
    int64_t now_ns = clock_steady_ns(ingester->options.clock);
    LOCK_SCOPE(&ingester->mutex);
    if (ingester->open)
        values[HEAD_AGE] = (now_ns - ingester->open->opened_ns) / NS_PER_SECOND;
    for (const struct holding *holding = TAILQ_FIRST(&ingester->holdings); holding;
         holding = TAILQ_NEXT(holding, link)) {
        bool waits = holding->state == HOLDING_SEALED;
        if (holding->head) {
            values[SEALED_HEADS] += waits;
            values[HEAD_BYTES] += (int64_t)head_memory_bytes(holding->head);
            values[LOG_BYTES] += (int64_t)head_logged_bytes(holding->head);
        } else if (waits) {
            values[SPOOLED_BLOCKS]++;
            values[SPOOLED_BYTES] += (int64_t)holding->block.size;
        }
    }
}

void ingester_measure(struct ingester *ingester)
{
    int64_t values[GAUGE_COUNT] = {0};
    add_up(ingester, values);
    for (size_t i = 0; i < GAUGE_COUNT; i++)
        metric_set(metrics_get(ingester->options.metrics, &families[i], NULL), values[i]);
}
