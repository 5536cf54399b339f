#include "cmd/config/manual.h"

#include "cmd/config/choices.h"
#include "cmd/config/ignored.h"
#include "cmd/config/targets.h"

#define HELP_INDENT "      "
#define PAGE_COLUMNS 100

static const char introduction[] =
    "# Configuration\n"
    "\n"
    "<!-- Made by `kiln -config.reference > docs/configuration.md`. -->\n"
    "\n"
    "kiln takes Pyroscope's flags and YAML keys. Flags override the file, which overrides the\n"
    "defaults. An unknown flag or key, or a key given twice, stops start-up.\n"
    "\n"
    "```yaml\n"
    "# kiln -config.file=kiln.yaml -memory-limit=2GiB\n"
    "storage:\n"
    "  filesystem:\n"
    "    dir: /var/lib/kiln/bucket\n"
    "limits:\n"
    "  retention_period: 90d\n"
    "  ingestion_relabeling_rules:\n"
    "    - {action: labeldrop, regex: pod_template_hash}\n"
    "```\n"
    "\n"
    "| Value | Written as |\n"
    "|---|---|\n"
    "| Flag | `-name=value` or `-name value`, with one dash or two |\n"
    "| Switch | `-name` or `-name=false` |\n"
    "| Duration | `30s`, `1h30m`, `31d`. The units are ns, us, ms, s, m, h, d, w and y |\n"
    "| Size | `512MiB`, `512Mi`, `2GB` or a number of bytes. A name with `mb` takes a number of "
    "MiB |\n"
    "| Rules | A YAML or JSON list of Prometheus relabel rules, with any of their actions |\n"
    "\n"
    "A tenant can have its own value for any key under `limits`, in a file that\n"
    "`-runtime-config.file` names. A bad file stops start-up. Later, kiln logs the fault and "
    "keeps\n"
    "the last good limits. Replace the file by renaming, so that it is never read half written.\n"
    "\n"
    "```yaml\n"
    "overrides:\n"
    "  team-a:\n"
    "    ingestion_rate_mb: 8\n"
    "```\n";

// Writes `text` in lines of the page's width. A terminal gets no backquotes.
static void write_wrapped(struct bytes text, const char *indent, bool plain, struct writer *writer)
{
    for (size_t column = 0; text.size;) {
        struct bytes word = bytes_take_until(&text, ' ');
        if (column && column + 1 + word.size > PAGE_COLUMNS) {
            writer_u8(writer, '\n');
            column = 0;
        }
        writer_bytes(writer, column ? BYTES(" ") : bytes_of(indent));
        column += (column ? 1 : strlen(indent)) + word.size;
        for (size_t i = 0; i < word.size; i++) {
            if (!plain || word.data[i] != '`')
                writer_u8(writer, word.data[i]);
        }
    }
    writer_u8(writer, '\n');
}

struct bytes manual_value(const struct setting *setting, const struct values *values,
                          struct writer *page)
{
    const void *field = (const char *)values + setting->offset;
    struct writer writer = writer_init(page->arena, page->err);
    switch (setting->type) {
    case TYPE_QUANTITY:
        quantity_format(setting->quantity, *(const int64_t *)field, &writer);
        break;
    case TYPE_SWITCH:
        return setting->key ? bytes_of(*(const bool *)field ? "true" : "false") : BYTES("");
    case TYPE_TEXT:
    case TYPE_PATH:
    case TYPE_LIST:
    case TYPE_KEY_PREFIX:
        return bytes_of(*(const char *const *)field);
    case TYPE_CHOICE:
        return choices_at(setting->choices, *(const unsigned *)field);
    case TYPE_TARGETS:
        targets_write(*(const unsigned *)field, &writer);
        break;
    case TYPE_FIXED:
        return choices_at(setting->choices, 0);
    case TYPE_BLOCK_RANGES:
        for (size_t i = 0; i < ((const struct durations *)field)->count; i++) {
            writer_bytes(&writer, i ? BYTES(",") : BYTES(""));
            quantity_format(QUANTITY_DURATION, ((const struct durations *)field)->items_ns[i],
                            &writer);
        }
        break;
    case TYPE_JOBS:
    case TYPE_RETENTION_RULES:
    case TYPE_RULES:
    case TYPE_FILTER_RULES:
    case TYPE_UNUSED:
        break;
    }
    struct bytes text;
    page->failed |= !writer_finish(&writer, &text);
    return text;
}

static struct bytes default_of(const struct setting *setting, struct writer *page)
{
    const struct values defaults = values_default();
    return manual_value(setting, &defaults, page);
}

static struct bytes description_of(const struct setting *setting, struct writer *page)
{
    struct writer writer = writer_init(page->arena, page->err);
    writer_bytes(&writer, bytes_of(setting->help));
    if (setting->choices && *setting->choices)
        writer_printf(&writer, " Accepts: %s.", setting->choices);
    struct bytes text;
    page->failed |= !writer_finish(&writer, &text);
    return text;
}

void manual_write_help(bool all, struct writer *writer)
{
    writer_printf(writer, "Usage: kiln [flags]\n       kiln upload|query|diff|check|find|... `kiln "
                          "help` lists the commands.\n\nStores continuous profiles, and speaks "
                          "Pyroscope's API. Flags are shown with their defaults.\n");
    const char *heading = NULL;
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        heading = setting->heading ? setting->heading : heading;
        if (!setting->flag || !(all || setting->common))
            continue;
        if (heading)
            writer_printf(writer, "\n%s:\n", heading);
        heading = NULL;
        struct bytes value = default_of(setting, writer);
        bool bare = setting->type == TYPE_SWITCH && !value.size;
        writer_printf(writer, "  -%s%s%.*s\n", setting->flag, bare ? "" : "=", BYTES_ARG(value));
        write_wrapped(description_of(setting, writer), HELP_INDENT, true, writer);
    }
}

static void write_cell(const char *prefix, struct bytes code, struct writer *writer)
{
    if (code.size)
        writer_printf(writer, "| `%s%.*s` ", prefix, BYTES_ARG(code));
    else
        writer_printf(writer, "| ");
}

static void write_patterns(const char *title, const char *prefix, const char *const *patterns,
                           struct writer *page)
{
    struct writer writer = writer_init(page->arena, page->err);
    writer_printf(&writer, "%s:", title);
    for (; *patterns; patterns++)
        writer_printf(&writer, " `%s%s`%s", prefix, *patterns, patterns[1] ? "," : ".");
    struct bytes text;
    page->failed |= !writer_finish(&writer, &text);
    writer_u8(page, '\n');
    write_wrapped(text, "", false, page);
}

void manual_write_reference(struct writer *writer)
{
    writer_bytes(writer, bytes_of(introduction));
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (setting->heading)
            writer_printf(writer,
                          "\n## %s\n\n| Flag | YAML key | Default | Meaning |\n|---|---|---|---|\n",
                          setting->heading);
        write_cell("-", bytes_of(setting->flag), writer);
        write_cell("", bytes_of(setting->key), writer);
        write_cell("", default_of(setting, writer), writer);
        writer_printf(writer, "| ");
        writer_bytes(writer, description_of(setting, writer));
        writer_printf(writer, " |\n");
    }
    writer_printf(writer, "\n## Ignored with a warning\n\nPyroscope's other settings mean nothing "
                          "here. Each one that is given logs one warning.\n");
    write_patterns("Flags", "-", ignored_flags, writer);
    write_patterns("Keys", "", ignored_keys, writer);
}
