#include "sdk/model/script_rules.h"

#include "journal/base/limits.h"
#include "sdk/model/script_match.h"

static val check_attempt(const field_place *at, val v)
{
    return field_integer(at, v, 1, UINT32_MAX);
}

static val check_attempts(const field_place *at, val v)
{
    return field_list(at, v, check_attempt);
}

static val check_call(const field_place *at, val v)
{
    static const field FIELDS[] = {{"name", field_line, "the tool's name"}, {"arguments", field_any}, {0}};
    return field_object(at, v, FIELDS);
}

static val check_calls(const field_place *at, val v)
{
    return field_list(at, v, check_call);
}

static val check_fail_as(const field_place *at, val v)
{
    static const char *const KINDS[] = {"retry", "final", "quota", "context", NULL};
    return field_word(at, v, KINDS);
}

static val check_tokens(const field_place *at, val v)
{
    return field_integer(at, v, 0, LIMIT_MODEL_TOKENS);
}

static val check_usage(const field_place *at, val v)
{
    static const field FIELDS[] = {{"input", check_tokens}, {"output", check_tokens}, {0}};
    return field_object(at, v, FIELDS);
}

/* Fills in the rule's answer from no conversation, which finds every placeholder that means nothing. */
static val check_placeholders(const field_place *at, val rule)
{
    static const char *const KEYS[] = {"say", "call"};
    script_match match;
    val failure = script_match_open(&match, at, rule, NULL);
    for (size_t i = 0; i < COUNT_OF(KEYS) && !failure; i++) {
        val filled = script_fill(&match, FIELD_AT(at, KEYS[i]), val_get(rule, KEYS[i]));
        failure = val_failed(filled) ? filled : NULL;
    }
    script_match_close(&match);
    return failure ? failure : rule;
}

static val check_rule(const field_place *at, val v)
{
    static const field FIELDS[] = {{"say", field_any},
                                   {"call", check_calls},
                                   {"user", field_text},
                                   {"tool", field_line},
                                   {"result", field_text},
                                   {"error", field_bool},
                                   {"attempt", check_attempts},
                                   {"fail", field_line},
                                   {"fail_as", check_fail_as},
                                   {"retry_after", field_duration},
                                   {"delay", field_duration},
                                   {"usage", check_usage},
                                   {0}};
    val rule = field_object(at, v, FIELDS);
    if (val_failed(rule))
        return rule;
    bool answers = val_get(rule, "say") || val_get(rule, "call"), fails = val_get(rule, "fail") != NULL;
    if (answers == fails)
        return field_fail(at, answers ? "a rule that has \"fail\" cannot also answer; remove one"
                                      : "the rule has no answer; give it \"say\", \"call\" or \"fail\"");
    if (!fails && (val_get(rule, "fail_as") || val_get(rule, "retry_after_ms")))
        return field_fail(at, "\"fail_as\" and \"retry_after\" go with \"fail\"; add it, or remove them");
    return check_placeholders(at, rule);
}

val script_check_rules(const field_place *at, val rules)
{
    return field_list(at, rules, check_rule);
}
