#include "workers/server/access.h"

#include "journal/base/hash.h"
#include "journal/base/limits.h"
#include "workers/yaml/keys.h"

#include <sodium.h>
#include <stdlib.h>
#include <strings.h>

#define SECRET_RULE "must be printable ASCII, with no spaces"

val access_new_secret(arena *a)
{
    digest random;
    char text[sizeof random + 1];
    hash_init();
    randombytes_buf(random.bytes, sizeof random.bytes);
    digest_text(&random, text, sizeof random);
    return val_str(a, text);
}

static bool fits_a_header(const char *secret)
{
    for (const char *c = secret; *c; c++)
        if (*c <= ' ' || *c > '~')
            return false;
    return *secret != '\0';
}

static val read_token(arena *a, const node *n, val earlier)
{
    static const key_rule RULES[] = {{"name", key_word, .required = true},
                                     {"token", key_word},
                                     {"token_env", key_word},
                                     {"read_only", key_flag, .restricts = true},
                                     {"start_only", key_flag, .restricts = true},
                                     {NULL}};
    /* The usual message would quote what it found, which may be a secret. */
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "a token must be a mapping, such as {name: ana, token_env: ANA_TOKEN}");
    val token = keys_read(a, n, "a token", RULES);
    if (val_failed(token))
        return token;
    const char *variable = val_str_or(val_get(token, "token_env"), NULL);
    if (!variable == !val_get(token, "token"))
        return node_fail(a, n, "a token needs one of \"token\" and \"token_env\"");
    if (val_len(val_get(token, "name")) == 0)
        return node_fail(a, n, "a token's name cannot be empty");
    if (val_is_true(val_get(token, "read_only")) && val_is_true(val_get(token, "start_only")))
        return node_fail(a, n, "a token cannot be both \"read_only\" and \"start_only\"");
    const char *secret = variable ? getenv(variable) : val_str_or(val_get(token, "token"), "");
    if (!secret)
        return node_fail(a, n, "the variable %s is not set; put the token in it", variable);
    if (!fits_a_header(secret))
        return node_fail(a, n, "a token " SECRET_RULE);
    for (size_t i = 0; i < val_len(earlier); i++)
        if (val_is_str(val_get(val_at(earlier, i), "token"), secret))
            return node_fail(a, n, "\"%s\" has this token already; give each its own",
                             val_str_or(val_get(val_at(earlier, i), "name"), ""));
    return val_with(a, token, "token", val_str(a, secret));
}

val access_tokens(arena *a, const char *main_secret, const char *file)
{
    if (!fits_a_header(main_secret))
        return val_fail(a, "invalid", "PAWL_TOKEN " SECRET_RULE);
    val tokens = VAL_LIST_OF(
        a, val_object(a, "name", val_str(a, MAIN_TOKEN_NAME), "token", val_str(a, main_secret), NULL));
    const node *root = NULL;
    val failure = file ? document_read(a, file, &root) : NULL;
    if (!file || failure)
        return failure ? failure : tokens;
    if (val_kind_of(root->value) != VAL_LIST)
        return node_fail(a, root,
                         "tokens must be a list, with lines such as: - {name: ana, token_env: ANA_TOKEN}");
    for (size_t i = 0; i < root->count; i++) {
        val token = read_token(a, root->members[i].value, tokens);
        if (val_failed(token))
            return token;
        tokens = val_append(a, tokens, token);
    }
    return tokens;
}

const char *access_weak_token(val tokens)
{
    for (size_t i = 0; i < val_len(tokens); i++)
        if (val_len(val_get(val_at(tokens, i), "token")) < LIMIT_TOKEN_LEAST_BYTES)
            return val_str_or(val_get(val_at(tokens, i), "name"), "");
    return NULL;
}

/* Digests are compared, and all of them, so that the time taken tells nothing about a secret. */
val access_identify(val tokens, const char *authorization)
{
    static const char SCHEME[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return NULL;
    const char *rest = authorization + strlen(SCHEME);
    slice borne = slice_of(rest + strspn(rest, " "));
    digest given = hash_digest(&borne, 1);
    val found = NULL;
    for (size_t i = 0; i < val_len(tokens); i++) {
        slice secret = val_slice(val_get(val_at(tokens, i), "token"));
        digest known = hash_digest(&secret, 1);
        if (sodium_memcmp(&given, &known, sizeof given) == 0)
            found = val_at(tokens, i);
    }
    return found;
}

/* With any port, since a tunnel or a container changes that. */
static bool names(const char *authority, const char *name)
{
    size_t len = strlen(name);
    if (strncasecmp(authority, name, len) != 0)
        return false;
    const char *port = authority + len;
    return *port == '\0' || (*port == ':' && port[1 + strspn(port + 1, "0123456789")] == '\0');
}

bool access_allows_host(val hosts, const char *host)
{
    if (!host)
        return false;
    bool allowed = names(host, "localhost") || names(host, "127.0.0.1") || names(host, "[::1]");
    for (size_t i = 0; i < val_len(hosts); i++)
        allowed |= names(host, val_str_or(val_at(hosts, i), ""));
    return allowed;
}

bool access_allows_origin(val hosts, const char *host, const char *origin)
{
    if (!origin)
        return true;
    bool secure = strncasecmp(origin, "https://", strlen("https://")) == 0;
    if (!secure && strncasecmp(origin, "http://", strlen("http://")) != 0)
        return false;
    const char *authority = strchr(origin, '/') + 2;
    bool allowed = strcasecmp(authority, host) == 0;
    /* A proxy that ends TLS may have replaced the Host. */
    for (size_t i = 0; secure && i < val_len(hosts); i++)
        allowed |= strcasecmp(authority, val_str_or(val_at(hosts, i), "")) == 0;
    return allowed;
}
