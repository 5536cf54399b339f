// cmd/auth/tokens.h: the file of -auth.tokens-file, which holds only digests of tokens.
//
//     - sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
//       tenant: team-a
//       scopes: [read, write]
//       name: grafana
#pragma once
#include "common/base/writer.h"

#define TOKEN_DIGEST_BYTES 32
#define TOKEN_EVERY_TENANT "*"

enum token_scope {
    SCOPE_WRITE = 1 << 0,
    SCOPE_READ = 1 << 1,
    SCOPE_ADMIN = 1 << 2,
    SCOPE_METRICS = 1 << 3,
};

struct grant {
    uint8_t digest[TOKEN_DIGEST_BYTES];
    const char *tenant;
    unsigned scopes;
    const char *name; // For people. May be NULL.
    size_t line;
};

struct tokens {
    struct grant *items; // By digest.
    size_t count;
};

// `*out` lives in `arena`. A message starts with `path` and the line, and quotes nothing of the
// text, where someone may have pasted a token.
MUST_USE bool tokens_parse(const char *path, struct bytes text, struct arena *arena,
                           struct tokens *out, struct error *err);

// NULL if the token is none of them.
const struct grant *tokens_find(struct tokens tokens, struct bytes token);

// Adds the scopes of a text such as "read,write" to `*scopes`.
MUST_USE bool scopes_parse(const char *text, unsigned *scopes, struct error *err);

const char *scope_name(enum token_scope scope);

// Checks the tenant and scopes.
MUST_USE bool grant_check(const struct grant *grant, struct error *err);

// Draws a token, and sets the grant's digest. NULL on failure.
MUST_USE const char *grant_draw_token(struct grant *grant, struct arena *arena, struct error *err);

// As an entry of the file.
void grant_write(const struct grant *grant, struct writer *writer);
