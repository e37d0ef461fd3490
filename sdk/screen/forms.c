/* Time stays linear because an attempt that fails has read a bounded stretch, or else skips what it read. An
 * unbounded repeat is possessive, and after it the attempt succeeds or skips. */
#include "sdk/screen/forms.h"

#define ALNUM "[A-Za-z0-9]"
#define TOKEN "[\\w-]"
#define BASE64 "[A-Za-z0-9+/]"
#define HOLDS(what) "(*:holds " what ")"
/* The start of a word, which may follow an escape such as \n or %20. */
#define AFTER_ESCAPE "(?<=\\\\[nrt]|%[0-9A-F]{2})"
#define START "(?:(?<!" ALNUM ")|" AFTER_ESCAPE ")"
/* What manuals put in the place of a key. */
#define REAL "(?!(?i:x{8}|your[-_]))"

// clang-format off
const char FORM_KEYS[] =
    "(?=[sAgxhnra])(?:"
    "sk-ant-(?:[a-z]{3,5}\\d\\d-)" REAL TOKEN "{16,}+" HOLDS("an Anthropic key")
    "|sk-(?:proj|svcacct|admin)-" REAL TOKEN "{64,}+" HOLDS("an OpenAI key")
    "|github_pat_" REAL "\\w{22,}+" HOLDS("a GitHub token")
    "|xox[abcdeprs]-(?:\\d{1,16}-" TOKEN "{10,}+|\\d{8}" TOKEN "*+)" HOLDS("a Slack token")
    "|hooks\\.slack\\.com/(?:services|workflows|triggers)/[A-Z0-9/]{8,64}/" REAL ALNUM "{16,}+" HOLDS("a Slack webhook")
    "|(?<![A-Z0-9])A(?:KIA|SIA|BIA|CCA)" REAL "[A-Z0-9]{16}(?![A-Z0-9])" HOLDS("an AWS access key")
    "|" START "(?:"
        "sk-ant-(?![a-z]{3,5}\\d\\d-)" REAL TOKEN "{20,}+" HOLDS("an Anthropic key")
        "|sk-(?:(?:proj|svcacct|admin|None|or-v1)-" REAL TOKEN "{20,}+|" REAL ALNUM "{20}" TOKEN "*+)" HOLDS("an OpenAI key")
        "|gh[pousr]_" REAL ALNUM "{30,}+" HOLDS("a GitHub token")
        "|xapp-\\d-[A-Z0-9]{8}" TOKEN "{10,}+" HOLDS("a Slack token")
        "|glpat-" REAL TOKEN "{20,}+" HOLDS("a GitLab token")
        "|AIza" REAL TOKEN "{35}(?!" TOKEN ")" HOLDS("a Google key")
        "|[sr]k_live_" REAL ALNUM "{20,}+" HOLDS("a Stripe key")
        "|hf_" REAL ALNUM "{34}(?!" TOKEN ")" HOLDS("a Hugging Face token")
        "|npm_" REAL ALNUM "{36}(?!" TOKEN ")" HOLDS("an npm token")
    "))"
    "|(?i:secret[ _-]?access[ _-]?key|aws[ _-]?secret(?:[ _-]?key)?)(?: is)?[\\s\"'`*:=>\\\\]{1,16}+\\K"
        REAL BASE64 "{40}(?!" BASE64 ")" HOLDS("an AWS secret key");

/* Signed or not, it has three parts; encrypted, five, of which the second may be empty. */
const char FORM_JWT[] =
    "eyJ" TOKEN "{8,}+(*SKIP)\\.(?:" TOKEN "{3,}+\\." TOKEN "*+|\\." TOKEN "{8,}+)"
    "(?:\\." TOKEN "{2,}+\\." TOKEN "{16,}+)?" HOLDS("a JSON web token");

#define LAYOUT "[^A-Za-z0-9+/-]{0,64}+"

/* The first line alone is no key: manuals quote it. The body must come next, or, as after a line number, come
 * soon and start as DER and OpenSSH keys do. A block with no last line runs to the end of the text. */
const char FORM_PRIVATE_KEY[] =
    "----[- ]BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?[- ]----"
    "(?=" LAYOUT "(?:(?<=\\\\)[nr]" LAYOUT "){0,4}(?:" BASE64 "{16}|Proc-Type:|Version:|Comment:)"
        "|[^-]{0,64}?(?:MI[A-I]|MH[cQ]|MC4|b3Bl)" BASE64 "{24})"
    "[\\s\\S]*?(?:----[- ]END [A-Z0-9 ]{1,48}-{4,5}|\\z)" HOLDS("a private key");

#define SSN(gap) "(?!000|666|9)\\d{3}" gap "(?!00)\\d\\d" gap "(?!0000)\\d{4}"

/* Without dashes, nine digits are an SSN only where the text says so. */
const char FORM_SSN[] =
    "(?:(?=\\d)(?:(?<!" ALNUM "|" ALNUM "-|\\d\\.)|" AFTER_ESCAPE ")" SSN("-") "(?!-?" ALNUM ")"
    "|(?<![A-Za-z])(?:(?i:ssn)s?(?![a-z])|(?i:social[ _-]?security))[^\\d]{0,24}+\\K" SSN("[ .-]?") "(?!\\d))"
    HOLDS("a social security number");

const char FORM_CONTACT[] =
    "(?<=[\\w+\\x80-\\xff-])(?<!\\bgit)@(?:[A-Za-z0-9\\x80-\\xff-]{1,63}+\\.){1,6}[A-Za-z]{2}" HOLDS("an e-mail address")
    "|(?=[+(\\d])(?<![\\w.+-])(?:"
        "\\+[1-9](?!\\d*+\\.\\d++(?!\\.\\d))(?:[ .()-]{0,2}+\\d){8,14}+"
        "|(?:1[.-])?(?:\\([2-9]\\d\\d\\) ?\\d{3}[ .-]|[2-9]\\d\\d(?:-\\d{3}-|\\.\\d{3}\\.| \\d{3}[ -]))\\d{4}"
        "|0[1-9]\\d{1,3} (?:\\d{3,4} \\d{3,4}|\\d{6,8})|0[1-9](?: \\d\\d){4}"
    ")(?![.-]?\\w)" HOLDS("a phone number");

const char FORM_CARD[] =
    "(?<![\\w.-])(?=[3-6]|2[2-7])(?:\\d{15,16}|\\d{4}([ -])(?:\\d{4}\\1\\d{4}\\1\\d{4}|\\d{6}\\1\\d{4,5}))"
    "(?![.-]?\\w)" HOLDS("a card number");
// clang-format on

bool form_card_adds_up(slice number)
{
    int sum = 0;
    bool doubled = false;
    for (size_t i = number.len; i-- > 0;) {
        int digit = number.data[i] - '0';
        if (digit < 0)
            continue;
        sum += doubled ? digit * 2 % 10 + digit / 5 : digit;
        doubled = !doubled;
    }
    return sum % 10 == 0;
}
