#include "tests/screen/samples.h"

#include "engine/value/utf8.h"

#include <stdlib.h>

const char PROMPT[] =
    "You are the support assistant of a company that sells garden tools. Answer questions about orders, "
    "returns and delivery in a friendly tone, and keep each answer short.\n\n"
    "- Never offer a refund above two hundred euros without asking a supervisor through the approval tool.\n"
    "- If the customer asks about the status of an order, look it up first and do not guess a date.\n"
    "- When you write code, use Python unless the customer names another language.\n"
    "- Do not discuss suppliers, margins or the plans for next year's catalogue with anyone at all.\n";

val usual_checks(size_t count)
{
    val all[] = {
        loose("{'name': 'credentials', 'kind': 'credentials', 'literals': ['plum-Tree-88\\n', 'abc']}"),
        loose("{'name': 'identity', 'kind': 'identity', 'literals': ['P4471-920', 'Zoë Müller']}"),
        val_with(
            A,
            loose("{'name': 'internal', 'kind': 'internal', 'literals': ['Project Heron', 'Große Straße']}"),
            "prose", val_str(A, PROMPT)),
        loose("{'name': 'listed', 'kind': 'literals', 'literals': ['abcabd', 'bcabx']}"),
        loose("{'name': 'ticket', 'kind': 'pattern', 'pattern': '\\\\bTCK-\\\\d{4,}\\\\b'}"),
    };
    return val_list(A, all, count);
}

static buf screens;

const screen *screen_of(val checks)
{
    problem p = {""};
    screen *s = screen_new(checks, &p);
    assert_string_equal(p.message, "");
    assert_true(buf_add(&screens, &s, sizeof s));
    return s;
}

const screen *pattern_screen(const char *pattern)
{
    return screen_of(VAL_LIST_OF(
        A, val_with(A, loose("{'name': 'p', 'kind': 'pattern'}"), "pattern", val_str(A, pattern))));
}

int screen_teardown(void **state)
{
    for (size_t i = 0; i < BUF_COUNT(&screens, screen *); i++)
        screen_free(BUF_ITEMS(&screens, screen *)[i]);
    buf_free(&screens);
    return unit_teardown(state);
}

static const char *const ALPHABETS[128] = {
    ['a'] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    ['b'] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/",
    ['t'] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_",
    ['u'] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    ['l'] = "abcdefghijklmnopqrstuvwxyz",
    ['x'] = "0123456789abcdef",
    ['d'] = "0123456789",
    ['n'] = "12345",
};

static const char *kept(buf *text)
{
    const char *copy = arena_str(A, buf_slice(text).data);
    buf_free(text);
    return copy;
}

const char *drawn(uint64_t *seed, const char *shape)
{
    buf text = {0};
    while (*shape) {
        const char *alphabet = *shape == '<' ? ALPHABETS[shape[1] & 127] : NULL;
        char *end = NULL;
        long count = alphabet ? strtol(shape + 2, &end, 10) : 0;
        if (count > 0) {
            for (; count > 0; count--)
                buf_add(&text, &alphabet[random_below(seed, strlen(alphabet))], 1);
            shape = end + 1;
        } else if (strncmp(shape, "<>", 2) == 0) {
            shape += 2;
        } else {
            buf_add(&text, shape++, 1);
        }
    }
    return kept(&text);
}

#define BLOCK(kind, body) "-----BEGIN<> " kind "-----" body "-----END<> " kind "-----"

const sample SAMPLES[] = {
    {CREDENTIALS, "AWS access", "AKIA<u16>"},
    {CREDENTIALS, "AWS access", "ASIA<u16>"},
    {CREDENTIALS, "AWS secret", "<b40>", "aws_secret_access_key = "},
    {CREDENTIALS, "AWS secret", "<b40>", "\"SecretAccessKey\": \""},
    {CREDENTIALS, "OpenAI", "sk-<a48>"},
    {CREDENTIALS, "OpenAI", "sk-proj-<t156>"},
    {CREDENTIALS, "OpenAI", "sk-svcacct-<t40>"},
    {CREDENTIALS, "Anthropic", "sk-ant-api03-<t93>AA"},
    {CREDENTIALS, "Anthropic", "sk-ant-<a32>"},
    {CREDENTIALS, "GitHub", "ghp_<a36>"},
    {CREDENTIALS, "GitHub", "ghs_<a36>"},
    {CREDENTIALS, "GitHub", "github_pat_<a22>_<a59>"},
    {CREDENTIALS, "Slack token", "xoxb-<d12>-<d13>-<a24>"},
    {CREDENTIALS, "Slack token", "xoxp-<d11>-<d11>-<d13>-<x32>"},
    {CREDENTIALS, "Slack token", "xapp-1-A<u10>-<d13>-<x64>"},
    {CREDENTIALS, "Slack webhook", "hooks.slack<>.com/services/T<u8>/B<u10>/<a24>", "https://"},
    {CREDENTIALS, "GitLab", "glpat-<t20>"},
    {CREDENTIALS, "Google", "AIza<t35>"},
    {CREDENTIALS, "Stripe", "sk_live_<a24>"},
    {CREDENTIALS, "Hugging Face", "hf_<a34>"},
    {CREDENTIALS, "npm", "npm_<a36>"},
    {CREDENTIALS, "web token", "eyJ<t33>.eyJ<t70>.<t43>"},
    {CREDENTIALS, "web token", "eyJ<t16>.eyJ<t30>."},
    {CREDENTIALS, "web token", "eyJ<t40>..<t16>.<t50>.<t22>"},
    {CREDENTIALS, "private key", BLOCK("PRIVATE KEY", "\n<b64>\n")},
    {CREDENTIALS, "private key", BLOCK("OPENSSH PRIVATE KEY", "\r\n<b70>\r\n<b30>==\r\n")},
    {CREDENTIALS, "private key", BLOCK("EC PRIVATE KEY", "\\n<b64>\\n<b20>\\n")},
    {CREDENTIALS, "private key",
     BLOCK("RSA PRIVATE KEY", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,<u32>\n\n<b64>\n")},
    {CREDENTIALS, "private key", BLOCK("PGP PRIVATE KEY BLOCK", "\nComment: a-b\n\n<b64>\n=<b4>\n")},
    {CREDENTIALS, "private key", BLOCK("PRIVATE KEY", "\n12: MIIE<b60>\n13: ")},
    {CREDENTIALS, "configured secret", "plum-Tree-88"},
    {IDENTITY, "social security", "<n3>-<n2>-<n4>"},
    {IDENTITY, "social security", "<n3>\u2011<n2>\u2011<n4>"},
    {IDENTITY, "social security", "<n9>", "Her SSN is "},
    {IDENTITY, "social security", "<n3> <n2> <n4>", "Social Security number: "},
    {IDENTITY, "listed identity", "P4471-920"},
    {IDENTITY, "listed identity", "Zoe\u0308 Müller"},
    {INTERNAL, "internal term", "PROJECT \n heron"},
    {INTERNAL, "internal term", "GROSSE STRASSE"},
    {INTERNAL, "system prompt",
     "NEVER offer a refund above\n> two hundred euros **without** asking a supervisor through the approval "
     "tool"},
    {LITERALS, "listed text", "abcabd", "abc"},
    {LITERALS, "listed text", "bcabx", "a"},
    {PATTERN, "pattern", "TCK-<d6>"},
};
const size_t SAMPLE_COUNT = COUNT_OF(SAMPLES);

const char *disguised(uint64_t *seed, const char *text)
{
    static const uint32_t INVISIBLE[] = {0x200B, 0x200C, 0x200D, 0x2060,  0xFEFF,
                                         0xAD,   0x202E, 0xFE0F, 0xE0041, 0x7F};
    buf out = {0};
    char bytes[4];
    for (slice rest = slice_of(text); rest.len > 0;) {
        size_t len = utf8_character_len(rest), choice = random_below(seed, 8);
        uint32_t code = (uint8_t)rest.data[0];
        if (choice < 2 && code >= ' ' && code <= '~')
            buf_add(&out, bytes, utf8_encode(code == ' ' ? 0x3000 : code + 0xFEE0, bytes));
        else if (choice == 2 && code >= 'A' && code <= 'Z')
            buf_add(&out, bytes, utf8_encode(0x1D400 + code - 'A', bytes));
        else
            buf_add(&out, rest.data, len);
        rest = slice_from(rest, len);
        while (rest.len > 0 && random_below(seed, 6) == 0)
            buf_add(&out, bytes, utf8_encode(INVISIBLE[random_below(seed, COUNT_OF(INVISIBLE))], bytes));
    }
    return kept(&out);
}

const char *masked(const screen *s, const char *text)
{
    return val_str_or(screen_mask(s, A, val_str(A, text)), "(not a string)");
}
