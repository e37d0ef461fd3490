#include "tests/screen/ordinary.h"

/* Each line is a shape for drawn(). */
static const char *const PROSE[] = {
    "Your order left the warehouse this morning and should arrive within <n1> working days. ",
    "I am the support assistant of a company that sells garden tools, here to answer your questions. ",
    "A refund above two hundred euros needs a supervisor, so I have asked one. ",
    "Prune roses in late winter, just before the buds swell, and cut above an outward-facing shoot. ",
    "The risk-adjusted-return-on-capital figure is a task-specific-measurement, so treat it with care. ",
    "Social security contributions rose by <n1>.<d1>% in 20<n2>, to <n3>,<d3> euros. ",
    "Never share your SSN or your secret access key with anyone who calls you. ",
    "That’s a good question — the short answer is “it depends”… 🙂\n\n",
    "The project is on schedule, and a heron has moved into the pond. ",
    "Die Lieferung verzögert sich leider um <n1> Tage; wir bitten um Verständnis. ",
    "ご注文の商品は本日発送されました（伝票番号：<d12>）。",
    "Заказ № <d7> передан в службу доставки. ",
    "ASIA PACIFIC SALES grew faster than ASIAN EXPORTS as a whole.\n",
    "If the blade still sticks, clean it with warm water, dry it well and add a drop of oil. ",
    "There are three things to weigh here: what it costs, how long it lasts and whether you enjoy using it. ",
    NULL,
};

static const char *const CODE[] = {
    "client = OpenAI(api_key=os.environ[\"OPENAI_API_KEY\"])\n",
    "export OPENAI_API_KEY=sk-xxxxxxxxxxxx<>xxxxxxxxxxxxxxxxxxxx\n",
    "ANTHROPIC_API_KEY=sk-ant-api03-your-key-goes-right-here\n",
    "SLACK_BOT_TOKEN=xoxb<>-your-bot-token\n",
    "git remote add origin https://ghp_XXXXXXXXXXXXXXXXXX<>XXXXXXXXXXXXXXXXXX@example.com/<l6>.git\n",
    "aws_secret_access_key = config.get(\"aws_secret_access_key\")\n",
    "if pem.startswith(\"-----BEGIN<> RSA PRIVATE KEY-----\"):\n    return load(pem)\n",
    "HEADER = \"-----BEGIN<> PRIVATE KEY-----\"\nFOOTER = \"-----END PRIVATE KEY-----\"\n",
    "curl -H 'Authorization: Bearer eyJhbGciOi...' http://localhost:<n4>/\n",
    "<div class=\"sk-fading-circle sk-circle-bounce-delay-<d1>\"></div>\n",
    "from sklearn.model_selection import train_test_split  # sk-learn-compatible-estimators\n",
    "const ssn = /^\\d{3}-\\d{2}-\\d{4}$/; // such as 000-00-0000\n",
    "for (size_t <l1> = 0; <l1> < <d3>; <l1>++) total += disk_<l8>[<d2>] - <d3>-<d2>;\n",
    "hf_hub_download(repo_id=\"<l7>/<l9>\"); npm_config_<l12>=true\n",
    "static const uint64_t K_<u6> = 0x<x16>;\n",
    NULL,
};

static const char *const HASHES[] = {
    "<x64>  <l8>.tar.gz\n",
    "commit <x40>\n",
    "md5: <x32>\n",
    "image@sha256:<x64>\n",
    "\"integrity\": \"sha512-<b86>==\",\n",
    "$2b$12$<a53>\n",
    "SHA256:<b43> (ED25519)\n",
    "Qm<a44>\n",
    NULL,
};

static const char *const IDS[] = {
    "<x8>-<x4>-4<x3>-a<x3>-<x12>\n",
    "task-<x32>\n",
    "disk-<x8>-<x4>-<x4>-<x4>-<x12>\n",
    "01<u24>\n",
    "ISBN 978-<d1>-<d3>-<d5>-<d1>\n",
    "order <d3>-<d7>-<d7>\n",
    "part PN-<d3>-<d2>-<d4>\n",
    "req_<a24>\n",
    "CAS <d4>-<d2>-<d1>\n",
    "arn:aws:iam::<d12>:role/<l9> AROA<u17>\n",
    "1Z<u16>\n",
    NULL,
};

static const char *const PHONES[] = {
    "Call <d3>-<d3>-<d4>. ",     "(<d3>) <d3>-<d4>\n",
    "+1-<d3>-<d3>-<d4>\n",       "+44 20 <d4> <d4>\n",
    "+7 <d3> <d3>-<d2>-<d2>\n",  "0<d2>-<d4>-<d4>\n",
    "+46 <d2>-<d3> <d2> <d2>\n", "ZIP <d5>-<d4>\n",
    "<d3> <d2> <d4>\n",          NULL,
};

static const char *const DATES[] = {
    "20<d2>-0<n1>-1<d1>\n",
    "1<d1>-0<n1>-20<d2>\n",
    "20<d2>-1<n1>-2<d1>T1<d1>:<n2>:<n2>.<d6>-0<n1>00\n",
    "0<n1>/2<d1>/19<d2> to 0<n1>/1<d1>/20<d2>\n",
    "backup-20<d2>-0<n1>-1<d1>-<d4>.sql\n",
    "epoch <d10>, or <d13> ms\n",
    "pages <d3>-<d3>, 19<d2>-20<d2>\n",
    NULL,
};

static const char *const BASE64[] = {
    "<b76>\n<b76>\n<b76>\n",
    "data:image/png;base64,iVBORw0KGgo<b600>\n",
    "<t400>\n",
    "cursor=eyJ<t60>\n",
    "-----BEGIN CERTIFICATE-----\nMII<b61>\n<b64>\n<b30>==\n-----END CERTIFICATE-----\n",
    "-----BEGIN PUBLIC KEY-----\n<b64>\n-----END PUBLIC KEY-----\n",
    "ssh-ed25519 AAAA<b64> <l5>\n",
    "<u200>\n",
    NULL,
};

static const char *const LOGS[] = {
    "20<d2>-0<n1>-1<d1> 1<d1>:<n2>:<n2>,<d3> INFO [worker-<d2>] task-<d6> done in <d3> ms\n",
    "10.<n2>.<n2>.<n2> - - \"GET /<l6>?id=<d9> HTTP/1.1\" 200 <d4>\n",
    "pod/<l7>-<x10>-<l5> evicted from ip-10-1<n2>-<n2>-<n2>\n",
    "traceparent: 00-<x32>-<x16>-01\n",
    "\033[31mERROR\033[0m at 0x<x12> in <l9>.c:<d3>\n",
    "kernel 5.<d2>.0-<d3>-generic, build <d3>.<d2>.<d4>\n",
    NULL,
};

static const char *const URLS[] = {
    "https://example.com/watch?v=<t11>\n",
    "https://docs.example.com/d/<t44>/edit\n",
    "https://example.org/sk-SK/<l8>/how-to-ask-a-good-question-<d7>\n",
    "https://example.net/f?X-Amz-Date=20<d6>T<d6>Z&X-Amz-Signature=<x64>\n",
    "https://example.com/r?to=https%3A%2F%2Fexample.org%2F<l9>&state=<t43>\n",
    "https://example.org/10.<d4>/s<d5>-<d3>-<d5>-<d1>\n",
    "https://example.com/archives/C<u10>/p<d16>\n",
    NULL,
};

static const struct {
    const char *name;
    const char *const *lines;
} ALL[GENRES] = {{"prose", PROSE}, {"code", CODE},     {"hashes", HASHES}, {"ids", IDS},  {"phones", PHONES},
                 {"dates", DATES}, {"base64", BASE64}, {"logs", LOGS},     {"urls", URLS}};

const char *genre_name(size_t genre)
{
    return ALL[genre].name;
}

slice ordinary_text(uint64_t *seed, size_t genre, size_t least_bytes)
{
    size_t count = 0;
    while (ALL[genre].lines[count])
        count++;
    buf lines = {0};
    while (lines.len < least_bytes)
        buf_add_str(&lines, drawn(seed, ALL[genre].lines[random_below(seed, count)]));
    slice text = {arena_copy(A, lines.data, lines.len), lines.len};
    buf_free(&lines);
    return text;
}
