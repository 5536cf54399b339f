#include "cmd/config/scrape_access.h"

#define AT(member) offsetof(struct access, member)

bool read_tls_config(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    static const struct record_key keys[] = {
        {"ca_file", read_file, AT(ca_file)},
        {"cert_file", read_file, AT(cert_file)},
        {"key_file", read_file, AT(key_file)},
        {"server_name", read_text, AT(server_name)},
        {"insecure_skip_verify", read_switch, AT(skips_verification)},
        {0}};
    const struct access *access = field;
    return record_read(keys, node, arena, field, err) &&
           (!access->cert_file == !access->key_file ||
            error_set(err, CODE_INVALID_ARGUMENT, "cert_file and key_file go together"));
}

static bool check_first(const struct access *access, struct error *err)
{
    return (!access->secret && !access->secret_file) ||
           error_set(err, CODE_INVALID_ARGUMENT, "there can be only one password or token");
}

static bool read_word(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    const char *word = arena_string(arena, bytes_trim(bytes_of(node->text)), err);
    if (word && *word)
        *(const char **)field = word;
    return word && (!strpbrk(word, "\r\n") ||
                    error_set(err, CODE_INVALID_ARGUMENT, "it must be on one line"));
}

static bool read_password(const struct node *node, struct arena *arena, void *field,
                          struct error *err)
{
    struct access *access = field;
    return check_first(access, err) && read_text(node, arena, &access->secret, err);
}

bool read_bearer_token(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    struct access *access = field;
    return check_first(access, err) && read_word(node, arena, &access->secret, err);
}

bool read_bearer_token_file(const struct node *node, struct arena *arena, void *field,
                            struct error *err)
{
    struct access *access = field;
    return check_first(access, err) && read_file(node, arena, &access->secret_file, err);
}

bool read_basic_auth(const struct node *node, struct arena *arena, void *field, struct error *err)
{
    static const struct record_key keys[] = {{"username", read_text, AT(username)},
                                             {"password", read_password, 0},
                                             {"password_file", read_bearer_token_file, 0},
                                             {0}};
    const struct access *access = field;
    return check_first(access, err) && record_read(keys, node, arena, field, err) &&
           (access->username || error_set(err, CODE_INVALID_ARGUMENT, "it needs a username"));
}

bool read_authorization(const struct node *node, struct arena *arena, void *field,
                        struct error *err)
{
    static const struct record_key keys[] = {{"type", read_word, AT(secret_type)},
                                             {"credentials", read_bearer_token, 0},
                                             {"credentials_file", read_bearer_token_file, 0},
                                             {0}};
    return record_read(keys, node, arena, field, err);
}
