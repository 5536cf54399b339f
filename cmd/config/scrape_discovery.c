#include "cmd/config/scrape_discovery.h"

#include "agent/scrape/groups.h"
#include "cmd/config/scrape_access.h"

#define AT(member) offsetof(struct kubernetes_config, member)

bool read_static_configs(const struct node *node, struct arena *arena, void *field,
                         struct error *err)
{
    return groups_parse(node, NULL, arena, &((struct job *)field)->fixed, err);
}

static bool add_text(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    text_list *texts = field;
    return node_expect(node, NODE_SCALAR, err) &&
           (*node->text || error_set(err, CODE_INVALID_ARGUMENT, "an item is empty")) &&
           VECTOR_PUSH(arena, texts, node->text, err);
}

static bool read_texts(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    return record_read_each(add_text, node, arena, field, err);
}

static bool read_file_sd(const struct node *node, struct arena *arena, void *field,
                         struct error *err)
{
    struct file_sd {
        text_list patterns;
        int64_t refresh_ns; // Unused: a change is seen within a second.
    } config = {((struct job *)field)->file_patterns, 0};
    static const struct record_key keys[] = {
        {"files", read_texts, offsetof(struct file_sd, patterns)},
        {"refresh_interval", read_duration, offsetof(struct file_sd, refresh_ns)},
        {0}};
    bool ok = record_read(keys, node, arena, &config, err);
    ((struct job *)field)->file_patterns = config.patterns;
    return ok;
}

bool read_file_sd_configs(const struct node *node, struct arena *arena, void *field,
                          struct error *err)
{
    return record_read_each(read_file_sd, node, arena, field, err);
}

static bool read_role(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    (void)arena, (void)field;
    return strcmp(node->text, "pod") == 0 ||
           error_set(err, CODE_INVALID_ARGUMENT,
                     "it can only be pod, since profiles are of single processes");
}

static bool read_api_server(const struct node *node, struct arena *arena, void *field,
                            struct error *err)
{
    struct bytes url = bytes_trim(bytes_of(node->text));
    while (bytes_has_suffix(url, BYTES("/")))
        url.size--;
    if (!bytes_has_prefix(url, BYTES("https://")) && !bytes_has_prefix(url, BYTES("http://")))
        return error_set(err, CODE_INVALID_ARGUMENT, "it must be like https://host:6443");
    if (bytes_find(url, BYTES("@"), NULL))
        return error_set(err, CODE_INVALID_ARGUMENT, "credentials go in basic_auth");
    return (*(const char **)field = arena_string(arena, url, err)) != NULL;
}

static bool read_namespaces(const struct node *node, struct arena *arena, void *field,
                            struct error *err)
{
    static const struct record_key keys[] = {{"names", read_texts, AT(namespaces)},
                                             {"own_namespace", read_switch, AT(has_own_namespace)},
                                             {0}};
    const struct kubernetes_config *config = field;
    if (!record_read(keys, node, arena, field, err))
        return false;
    for (size_t i = 0; i < config->namespaces.count; i++) {
        const char *name = config->namespaces.items[i];
        if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            return error_set(err, CODE_INVALID_ARGUMENT, "'%s' is not a namespace's name", name);
    }
    return true;
}

static bool read_selector(const struct node *node, struct arena *arena, void *field,
                          struct error *err)
{
    static const struct record_key keys[] = {{"role", read_role, 0},
                                             {"label", read_text, AT(label_selector)},
                                             {"field", read_text, AT(field_selector)},
                                             {0}};
    return record_read(keys, node, arena, field, err);
}

static bool read_selectors(const struct node *node, struct arena *arena, void *field,
                           struct error *err)
{
    if (node->kind == NODE_SEQUENCE && node->entries.count > 1)
        return error_set(err, CODE_INVALID_ARGUMENT, "there can be one; join them with commas");
    return record_read_each(read_selector, node, arena, field, err);
}

static bool read_kubernetes_sd(const struct node *node, struct arena *arena, void *field,
                               struct error *err)
{
    static const struct record_key keys[] = {
        {"role", read_role, 0},
        {"api_server", read_api_server, AT(api_server)},
        {"namespaces", read_namespaces, 0},
        {"selectors", read_selectors, 0},
        {"ignore_annotations", read_switch, AT(ignores_annotations)},
        ACCESS_KEYS(struct kubernetes_config),
        {0}};
    struct job *job = field;
    struct kubernetes_config config = {0};
    return record_read(keys, node, arena, &config, err) &&
           VECTOR_PUSH(arena, &job->kubernetes, config, err);
}

bool read_kubernetes_sd_configs(const struct node *node, struct arena *arena, void *field,
                                struct error *err)
{
    return record_read_each(read_kubernetes_sd, node, arena, field, err);
}
