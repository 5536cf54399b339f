#include "cmd/ring_page.h"

#include "common/html/html.h"
#include "common/json/json.h"

#include <inttypes.h>

const char *const standing_names[STANDING_COUNT] = {"ACTIVE", "JOINING", "LEAVING", "SILENT",
                                                    "LOST"};

static const struct {
    const char *title;
    const char *key;
} roles[ROLE_COUNT] = {
    [ROLE_INGESTER] = {"Ingesters", "ingesters"},
    [ROLE_STORE_GATEWAY] = {"Store-gateways", "storeGateways"},
    [ROLE_COMPACTOR] = {"Compactors", "compactors"},
    [ROLE_QUERIER] = {"Queriers", "queriers"},
    [ROLE_SCRAPER] = {"Scrapers", "scrapers"},
};

enum standing standing_of(const struct ring_member *member)
{
    return member->is_silent ? STANDING_SILENT : (enum standing)member->state;
}

// The part of all keys whose first token is the member's.
static double ownership(const struct ring *ring, size_t member)
{
    uint64_t owned = 0;
    for (size_t i = 0; i < ring->token_count; i++) {
        uint64_t end = ring->tokens[i].position + (i ? 0 : UINT64_C(1) << 32);
        if (ring->tokens[i].member == member)
            owned += end - ring->tokens[(i ? i : ring->token_count) - 1].position;
    }
    return (double)owned / (double)(UINT64_C(1) << 32);
}

static void write_row_start(struct writer *writer, const char *id, const char *address,
                            const char *zone, enum standing standing)
{
    const char *cells[] = {id, address, zone, standing_names[standing]};
    writer_printf(writer, "<tr class=%s>", standing_names[standing]);
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        writer_printf(writer, "<td>");
        html_write_text(writer, bytes_of(cells[i]));
    }
}

static void write_table(const struct ring *ring, enum role role, struct writer *writer)
{
    const struct roster *roster = &ring->roster;
    writer_printf(writer,
                  "<h2>%s</h2>\n<table><tr><th>ID<th>Address<th>Zone<th>State<th>Tokens"
                  "<th>Ownership<th>\n",
                  roles[role].title);
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct ring_member *member = &roster->members[i];
        write_row_start(writer, member->id, member->address, member->zone, standing_of(member));
        writer_printf(writer, "<td>%u<td>%.1f%%<td>", member->token_count,
                      100 * ownership(ring, i));
        if (role == ROLE_INGESTER && member->is_silent) {
            writer_printf(writer, "<form method=post><button name=forget value=\"");
            html_write_text(writer, bytes_of(member->id));
            writer_printf(writer, "\">Forget</button></form>");
        }
        writer_printf(writer, "\n");
    }
    for (size_t i = 0; i < roster->loss_count; i++) {
        write_row_start(writer, roster->losses[i].id, "", roster->losses[i].zone, STANDING_LOST);
        writer_printf(writer, "<td colspan=3>until the others have uploaded their copies\n");
    }
    writer_printf(writer, "</table>\n");
}

void ring_page_write_html(const struct view *view, struct writer *writer)
{
    const struct ring *ingesters = &view->rings[ROLE_INGESTER];
    struct replication replication = ingesters->writes.replication;
    html_write_start(writer, "kiln ring", ".SILENT,.LOST{color:#d33}");
    writer_printf(writer,
                  "<h1>Ring</h1>\n<p>Revision %" PRIu64 ", replication %u%s. Forget a silent "
                  "ingester only if its disk will not come back: the copies on it are given up.\n",
                  ingesters->roster.revision, replication.factor,
                  replication.is_zone_aware ? " across zones" : "");
    for (enum role role = 0; role < ROLE_COUNT; role++)
        write_table(&view->rings[role], role, writer);
}

static void write_object_start(struct writer *writer, bool is_first, const char *id,
                               const char *zone, enum standing standing)
{
    writer_printf(writer, "%s{\"id\":", is_first ? "" : ",");
    json_write_string(writer, bytes_of(id));
    writer_printf(writer, ",\"zone\":");
    json_write_string(writer, bytes_of(zone));
    writer_printf(writer, ",\"state\":\"%s\"", standing_names[standing]);
}

static void write_list(const struct ring *ring, struct writer *writer)
{
    const struct roster *roster = &ring->roster;
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct ring_member *member = &roster->members[i];
        write_object_start(writer, i == 0, member->id, member->zone, standing_of(member));
        writer_printf(writer, ",\"address\":");
        json_write_string(writer, bytes_of(member->address));
        writer_printf(writer, ",\"tokens\":%u,\"ownership\":%.4f}", member->token_count,
                      ownership(ring, i));
    }
    for (size_t i = 0; i < roster->loss_count; i++) {
        write_object_start(writer, i + roster->member_count == 0, roster->losses[i].id,
                           roster->losses[i].zone, STANDING_LOST);
        writer_printf(writer, "}");
    }
}

void ring_page_write_json(const struct view *view, struct writer *writer)
{
    const struct ring *ingesters = &view->rings[ROLE_INGESTER];
    writer_printf(writer, "{\"revision\":%" PRIu64 ",\"replicationFactor\":%u,\"zoneAware\":%s",
                  ingesters->roster.revision, ingesters->writes.replication.factor,
                  ingesters->writes.replication.is_zone_aware ? "true" : "false");
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        writer_printf(writer, ",\"%s\":[", roles[role].key);
        write_list(&view->rings[role], writer);
        writer_printf(writer, "]");
    }
    writer_printf(writer, "}\n");
}
