// The target of the small languages, each with what must hold of anything that it accepts.
#include "agent/scrape/pod.h"
#include "cmd/auth/tokens.h"
#include "cmd/config/conflicts.h"
#include "cmd/config/given.h"
#include "common/block/name.h"
#include "common/document/text.h"
#include "common/json/json.h"
#include "common/multipart/multipart.h"
#include "common/rpc/codec.h"
#include "common/source/pattern.h"
#include "common/timespec/timespec.h"
#include "distributor/app_name.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample/sample.pb-c.h"

static const char *string_of(struct bytes input, struct arena *arena)
{
    struct error err;
    const char *text = arena_string(arena, input, &err);
    EXPECT_OK(text);
    return text;
}

static bool read_selector(struct bytes input, struct arena *arena)
{
    struct error err;
    struct selector selector = {0};
    struct selector again = {0};
    if (!selector_parse(&selector, input, arena, &err))
        return false;
    const char *text = selector_write(&selector, NULL, 0, arena, &err);
    EXPECT_OK(text);
    if (!selector_parse(&again, bytes_of(text), arena, &err)) {
        EXPECT_EQ(err.code, CODE_RESOURCE_EXHAUSTED);
        return false;
    }
    EXPECT_EQ(again.matchers.count, selector.matchers.count);
    for (size_t i = 0; i < selector.matchers.count; i++) {
        const struct matcher *a = &selector.matchers.items[i];
        const struct matcher *b = &again.matchers.items[i];
        EXPECT(a->kind == b->kind && bytes_equal(a->name, b->name) &&
               bytes_equal(a->value, b->value));
    }
    return true;
}

// The short cuts of a search may never pass over a name that matches.
static bool read_pattern(struct bytes input, struct arena *arena)
{
    struct error err;
    struct pattern pattern;
    if (!pattern_init(&pattern, bytes_take_until(&input, '\n'), false, arena, &err))
        return false;
    struct bytes name = bytes_take_until(&input, '\n');
    if (!bytes_is_utf8(name) || !pattern_matches(&pattern, name))
        return false;
    struct writer lines = writer_init(arena, &err);
    writer_bytes(&lines, BYTES("before\n"));
    writer_bytes(&lines, name);
    writer_bytes(&lines, BYTES("\nafter\n"));
    EXPECT(pattern_may_match_any(&pattern, fuzz_written(&lines)));
    return true;
}

static bool read_time(struct bytes input, struct arena *arena)
{
    (void)arena;
    int64_t time_ns;
    int64_t absolute_ns;
    bool is_time = timespec_parse(input, 1704067200 * NS_PER_SECOND, &time_ns);
    if (timespec_parse_absolute(input, &absolute_ns))
        EXPECT(is_time && time_ns == absolute_ns);
    return is_time;
}

static bool read_app_name(struct bytes input, struct arena *arena)
{
    struct error err;
    struct bytes app;
    struct labels labels;
    if (!app_name_parse(input, arena, &app, &labels, &err))
        return false;
    EXPECT(bytes_has_prefix(app, app_type_of(app, 100).app));
    for (size_t i = 0; i < labels.count; i++)
        EXPECT(bytes_equal(labels_get(labels, labels.items[i].name), labels.items[i].value));
    return true;
}

static bool read_tenants(struct bytes input, struct arena *arena)
{
    struct error err;
    struct tenants tenants;
    if (!tenants_parse(true, input, arena, &tenants, &err))
        return false;
    for (size_t i = 0; i < tenants.count; i++) {
        const char *id = tenants.items[i];
        EXPECT(*id && strlen(id) <= TENANT_MAX_BYTES && !strpbrk(id, "/\\|"));
        EXPECT(strcmp(id, ".") != 0 && strcmp(id, "..") != 0);
        EXPECT(!i || strcmp(tenants.items[i - 1], id) < 0);
    }
    return true;
}

static bool read_block_name(struct bytes input, struct arena *arena)
{
    const struct bucket_object object = {.key = string_of(input, arena)};
    struct bytes tenant;
    struct block_meta meta;
    if (!block_meta_parse(object, &tenant, &meta))
        return false;
    struct block_key key = block_key(string_of(tenant, arena), meta.name);
    EXPECT_BYTES(bytes_of(key.text), object.key);
    return true;
}

// The first line is the content type.
static bool read_form(struct bytes input, struct arena *arena)
{
    (void)arena;
    struct error err;
    struct multipart form;
    struct bytes content_type = bytes_take_until(&input, '\n');
    if (!multipart_is_form(content_type) || !multipart_parse(content_type, input, &form, &err))
        return false;
    const uint8_t *reached = input.data;
    for (size_t i = 0; i < form.count; i++) {
        struct bytes content = form.parts[i].content;
        if (!content.size)
            continue;
        EXPECT(content.data >= reached && content.data + content.size <= input.data + input.size);
        reached = content.data + content.size;
    }
    return form.count;
}

static bool read_quantity(struct bytes input, struct arena *arena)
{
    struct error err;
    enum quantity kind = (enum quantity)fuzz_choose(&input, QUANTITY_SIZE + 1);
    int64_t value;
    int64_t again;
    if (!quantity_parse(kind, string_of(input, arena), &value, &err))
        return false;
    struct writer writer = writer_init(arena, &err);
    quantity_format(kind, value, &writer);
    EXPECT_OK(quantity_parse(kind, writer_string(&writer), &again, &err));
    // Mebibytes are written as a rounded decimal.
    EXPECT(value >= 0 && (again == value || kind == QUANTITY_MEBIBYTES));
    return true;
}

static bool read_configuration(struct bytes input, struct arena *arena)
{
    struct error err;
    struct given given;
    struct values values = values_default();
    const struct node *root;
    return text_expand("file", &input, arena, &err) &&
           document_parse("file", input, arena, &root, &err) && given_init(&given, arena, &err) &&
           given_add_keys(&given, "file", "", root, &err) &&
           given_apply(&given, arena, &values, &err) && conflicts_check(&values.config, &err);
}

static bool read_tokens(struct bytes input, struct arena *arena)
{
    struct error err;
    struct tokens tokens;
    if (!tokens_parse("file", input, arena, &tokens, &err))
        return false;
    for (size_t i = 0; i < tokens.count; i++)
        EXPECT_OK(grant_check(&tokens.items[i], &err));
    return true;
}

static bool read_pod(struct bytes input, struct arena *arena)
{
    struct error err;
    struct json_t *pod;
    candidate_list candidates = {0};
    return json_parse(input, arena, &pod, &err) &&
           pod_candidates(pod, false, arena, &candidates, &err) &&
           pod_candidates(pod, true, arena, &candidates, &err) && candidates.count;
}

static struct bytes encoded(enum codec codec, const ProtobufCMessage *message, struct arena *arena)
{
    struct error err;
    struct writer writer = writer_init(arena, &err);
    codec_encode(codec, message, &writer);
    return fuzz_written(&writer);
}

// A message with every kind of field keeps its JSON through both forms.
static bool read_message(struct bytes input, struct arena *arena)
{
    const ProtobufCMessageDescriptor *type = &test__sample__descriptor;
    struct error err;
    ProtobufCMessage *message;
    enum codec codec = bytes_has_prefix(input, BYTES("{")) ? CODEC_JSON : CODEC_PROTO;
    if (!codec_decode(codec, type, input, arena, &message, &err))
        return false;
    bool is_known = codec_check_known(codec, message, input, arena, &err);
    struct bytes json = encoded(CODEC_JSON, message, arena);
    EXPECT_OK(codec_decode(CODEC_JSON, type, json, arena, &message, &err));
    struct bytes binary = encoded(CODEC_PROTO, message, arena);
    EXPECT_OK(codec_decode(CODEC_PROTO, type, binary, arena, &message, &err));
    EXPECT_BYTES(encoded(CODEC_JSON, message, arena), string_of(json, arena));
    return is_known;
}

FUZZ(syntax)
{
    static fuzz_target *const readers[] = {read_selector, read_pattern,  read_time,
                                           read_app_name, read_tenants,  read_block_name,
                                           read_form,     read_quantity, read_configuration,
                                           read_tokens,   read_pod,      read_message};
    fuzz_target *reader = readers[fuzz_choose(&input, COUNT_OF(readers))];
    return reader(input, arena);
}
