// /targets: every endpoint and its last scrape, as a page or as JSON.
#include "agent/scrape/state.h"
#include "common/base/lock.h"
#include "common/html/html.h"
#include "common/json/json.h"

#include <inttypes.h>

static const char *const health_names[HEALTH_COUNT] = {"unknown", "up", "down", "elsewhere"};

static const char *fault_name(const struct crew *crew, size_t index)
{
    return index < crew->sources.count ? crew->sources.items[index]->name : "targets";
}

static void write_row(const struct scrape *scrape, int64_t now_ns, struct writer *writer)
{
    const char *health = health_names[scrape->health];
    writer_printf(writer, "<tr class=%s><td>%s<td>%s<td>", health, health, scrape->plan->kind->key);
    html_write_text(writer, bytes_of(scrape->plan->url));
    writer_printf(writer, "<td>");
    for (size_t i = 0; i < scrape->plan->labels.count; i++) {
        writer_printf(writer, "<code>");
        html_write_text(writer, scrape->plan->labels.items[i].name);
        writer_u8(writer, '=');
        html_write_text(writer, scrape->plan->labels.items[i].value);
        writer_printf(writer, "</code> ");
    }
    if (scrape->last_ns)
        writer_printf(writer, "<td>%" PRId64 " s ago<td>%.3f s<td>%zu<td>",
                      (now_ns - scrape->last_ns) / NS_PER_SECOND,
                      (double)scrape->duration_ns / NS_PER_SECOND, scrape->size);
    else
        writer_printf(writer, "<td>never<td><td><td>");
    html_write_text(writer, bytes_of(scrape->error.message));
    writer_u8(writer, '\n');
}

static void write_section(const struct crew *crew, int64_t now_ns, struct writer *writer)
{
    size_t counts[HEALTH_COUNT] = {0};
    for (size_t i = 0; i < crew->scrape_count; i++)
        counts[crew->scrapes[i]->health]++;
    writer_printf(writer, "<h2>");
    html_write_text(writer, bytes_of(crew->job->name));
    writer_printf(
        writer, "</h2>\n<p>%zu up, %zu down, %zu not yet scraped, %zu with other replicas\n",
        counts[HEALTH_UP], counts[HEALTH_DOWN], counts[HEALTH_UNKNOWN], counts[HEALTH_ELSEWHERE]);
    for (size_t i = 0; i <= crew->sources.count; i++) {
        if (!crew->faults[i].code)
            continue;
        writer_printf(writer, "<p class=down>");
        html_write_text(writer, bytes_of(fault_name(crew, i)));
        writer_printf(writer, ": ");
        html_write_text(writer, bytes_of(crew->faults[i].message));
    }
    writer_printf(writer, "<table><tr><th>Health<th>Kind<th>URL<th>Labels<th>Last scrape<th>Took"
                          "<th>Bytes<th>Error\n");
    static const enum health order[] = {HEALTH_DOWN, HEALTH_UNKNOWN, HEALTH_UP, HEALTH_ELSEWHERE};
    for (size_t j = 0; j < COUNT_OF(order); j++) {
        for (size_t i = 0; i < crew->scrape_count; i++) {
            if (crew->scrapes[i]->health == order[j])
                write_row(crew->scrapes[i], now_ns, writer);
        }
    }
    writer_printf(writer, "</table>\n");
}

static void write_html(const struct scraper *scraper, struct writer *writer)
{
    html_write_start(writer, "kiln targets", ".down{color:#d33}.elsewhere{opacity:.6}");
    writer_printf(writer, "<h1>Targets</h1>\n%s",
                  scraper->options.jobs.count ? "" : "<p>There are no scrape_configs.\n");
    for (size_t i = 0; i < scraper->options.jobs.count; i++)
        write_section(&scraper->crews[i], clock_now_ns(scraper->options.clock), writer);
}

static void write_member(struct writer *writer, const char *before, const char *text)
{
    writer_bytes(writer, bytes_of(before));
    json_write_string(writer, bytes_of(text));
}

static void write_endpoint(const struct scrape *scrape, struct writer *writer)
{
    write_member(writer, "{\"url\":", scrape->plan->url);
    write_member(writer, ",\"kind\":", scrape->plan->kind->key);
    write_member(writer, ",\"health\":", health_names[scrape->health]);
    write_member(writer, ",\"lastError\":", scrape->error.message);
    writer_printf(writer,
                  ",\"lastScrapeMs\":%" PRId64 ",\"durationMs\":%" PRId64 ",\"bytes\":%zu,"
                  "\"labels\":{",
                  scrape->last_ns / NS_PER_MS, scrape->duration_ns / NS_PER_MS, scrape->size);
    for (size_t i = 0; i < scrape->plan->labels.count; i++) {
        writer_bytes(writer, i ? BYTES(",") : BYTES(""));
        json_write_string(writer, scrape->plan->labels.items[i].name);
        writer_u8(writer, ':');
        json_write_string(writer, scrape->plan->labels.items[i].value);
    }
    writer_printf(writer, "}}");
}

static void write_job(const struct crew *crew, struct writer *writer)
{
    write_member(writer, "{\"name\":", crew->job->name);
    writer_printf(writer, ",\"discoveryErrors\":[");
    for (size_t i = 0, count = 0; i <= crew->sources.count; i++) {
        if (!crew->faults[i].code)
            continue;
        write_member(writer, count++ ? ",{\"source\":" : "{\"source\":", fault_name(crew, i));
        write_member(writer, ",\"error\":", crew->faults[i].message);
        writer_u8(writer, '}');
    }
    writer_printf(writer, "],\"endpoints\":[");
    for (size_t i = 0; i < crew->scrape_count; i++) {
        writer_bytes(writer, i ? BYTES(",") : BYTES(""));
        write_endpoint(crew->scrapes[i], writer);
    }
    writer_printf(writer, "]}");
}

static void write_json(const struct scraper *scraper, struct writer *writer)
{
    writer_printf(writer, "{\"jobs\":[");
    for (size_t i = 0; i < scraper->options.jobs.count; i++) {
        writer_bytes(writer, i ? BYTES(",") : BYTES(""));
        write_job(&scraper->crews[i], writer);
    }
    writer_printf(writer, "]}\n");
}

static void write_page(struct scraper *scraper, bool is_json, struct writer *writer)
{
    LOCK_SCOPE(&scraper->mutex);
    (is_json ? write_json : write_html)(scraper, writer);
}

static void handle(void *scraper, struct http_request *request)
{
    bool is_json = bytes_find(http_header(request, "accept"), BYTES("application/json"), NULL);
    struct error err;
    struct writer writer = writer_init(request->arena, &err);
    write_page(scraper, is_json, &writer);
    struct http_response response = {
        .status = 200, .content_type = is_json ? "application/json" : "text/html; charset=utf-8"};
    if (writer_finish(&writer, &response.body))
        http_respond(request, response);
    else
        http_respond_error(request, 0, &err);
}

bool scraper_serve(struct scraper *scraper, struct http_server *server, struct error *err)
{
    const struct http_route route = {.method = "GET",
                                     .path = "/targets",
                                     .access = ACCESS_OPERATOR,
                                     .task_class = TASK_READ,
                                     .budget = scraper->options.budget,
                                     .max_body_bytes = KIB,
                                     .handle = handle,
                                     .context = scraper};
    return http_server_route(server, &route, err);
}
