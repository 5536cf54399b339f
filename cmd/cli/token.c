// kiln token create.
#include "cmd/auth/tokens.h"
#include "cmd/cli/terminal.h"
#include "common/document/text.h"
#include "common/model/tenant.h"

#include <errno.h>
#include <stdio.h>

// Adds nothing unless the server would read the result. A bad file would keep it from starting.
static bool append(const char *path, const struct grant *grant, const char *token,
                   struct arena *arena, struct error *err)
{
    struct bytes old = {0};
    struct tokens tokens;
    if ((!text_read(path, arena, &old, err) && err->code != CODE_NOT_FOUND) ||
        !tokens_parse(path, old.size ? old : BYTES(""), arena, &tokens, err))
        return false;
    struct writer writer = writer_init(arena, err);
    writer_bytes(&writer, old);
    if (old.size && !bytes_has_suffix(old, BYTES("\n")))
        writer_u8(&writer, '\n');
    grant_write(grant, &writer);
    struct bytes whole;
    if (!writer_finish(&writer, &whole))
        return false;
    if (!tokens_parse(path, whole, arena, &tokens, err) || !tokens_find(tokens, bytes_of(token)))
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "%s is not laid out so that an entry can follow; leave --file out, and "
                         "paste the entry in",
                         path);
    FILE *file = fopen(path, "ae");
    if (!file)
        return error_set_errno(err, errno, "open %s", path);
    size_t size = whole.size - old.size;
    bool ok = fwrite(whole.data + old.size, 1, size, file) == size;
    ok &= fclose(file) == 0;
    return ok || error_set_errno(err, errno, "write to %s", path);
}

static bool run(struct invocation *invocation, struct error *err)
{
    const char *const *values = invocation->values;
    if (invocation->operands.count != 1 || strcmp(invocation->operands.items[0], "create") != 0)
        return error_set(err, CODE_INVALID_ARGUMENT,
                         "say `kiln token create`; to revoke a token, take its entry out");
    struct grant grant = {.tenant = values[OPTION_OWNER] ? values[OPTION_OWNER] : TENANT_DEFAULT,
                          .name = values[OPTION_NAME]};
    if (!values[OPTION_SCOPES])
        return error_set(err, CODE_INVALID_ARGUMENT, "--scopes is missing, such as read,write");
    if (!scopes_parse(values[OPTION_SCOPES], &grant.scopes, err) || !grant_check(&grant, err))
        return false;
    const char *token = grant_draw_token(&grant, invocation->arena, err);
    if (!token)
        return false;
    if (values[OPTION_FILE]) {
        writer_printf(&invocation->out, "%s\n", token);
        return append(values[OPTION_FILE], &grant, token, invocation->arena, err);
    }
    terminal_note("The token, which is shown only now: %s", token);
    grant_write(&grant, &invocation->out);
    return true;
}

const struct command token_command = {
    .name = "token",
    .usage = "create --scopes SCOPES [options]",
    .summary = "Make a token, and its entry for -auth.tokens-file",
    .details = "With --file, adds the entry there and prints the token. Otherwise prints the\n"
               "entry, and the token on standard error. The entry holds only a digest.",
    .examples = "kiln token create --scopes write --tenant shop --file tokens.yaml\n"
                "kiln token create --scopes metrics --tenant '*' --name prometheus",
    .options =
        (const struct option_use[]){
            {OPTION_SCOPES, "Any of write, read, admin and metrics, with commas between them"},
            {OPTION_OWNER, "anonymous by default; '*' for every tenant"},
            {OPTION_NAME, "A note of whose token it is"},
            {OPTION_FILE, "The tokens file, which is made if there is none"},
            {0}},
    .operands = OPERANDS_ANY,
    .needs_no_server = true,
    .run = run,
};
