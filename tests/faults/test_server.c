/* The server's routes and streams, with each of its allocations failing in turn. A client gets the whole
 * answer, an error that says why, or a connection that is plainly cut; and the server goes on. */
#include "sdk/value/frame.h"
#include "tests/faults/trial.h"
#include "workers/server/access.h"
#include "workers/server/listener.h"
#include "workers/server/server.h"

#include <curl/curl.h>
#include <pawl/agent.h>
#include <pawl/schedule.h>
#include <pthread.h>
#include <unistd.h>

#define TOKEN "made-up-token-for-a-test"

enum { MOST_TRIALS = 25, PATIENCE_S = 60 };

static struct {
    server *server;
    arena arena;
    pthread_t thread;
    int port, stop[2];
} served;

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    return pawl_approve(c, "gate", input, NULL);
}

static pawl_val listens(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_receive_signal(c, "go", NULL);
}

static pawl_val doubt(pawl_io *io, pawl_val input UNUSED)
{
    return pawl_unsure(io, pawl_fail("lost", "no answer came"));
}

static pawl_val doubts(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def DOUBT = {"doubt", doubt, .once = true};
    return pawl_step(c, &DOUBT, input);
}

static pawl_val echoes(pawl_ctx *c, pawl_val input)
{
    pawl_now(c);
    return input;
}

static pawl_val plans(pawl_ctx *c, pawl_val name)
{
    return pawl_set_schedule(c, pawl_as_str(name), &(pawl_schedule_opts){"0 0 29 2 *", .workflow = "echo"});
}

/* From its first event on, the host's thread is sheltered, but for the server's work. test_runs.c sweeps it.
 */
static void observe(const pawl_event *event, void *data)
{
    faults_shelter(false);
    server_observe(event, data);
    faults_shelter(true);
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "ask", asks);
    pawl_add_workflow(app, "listen", listens);
    pawl_add_workflow(app, "doubt", doubts);
    pawl_add_workflow(app, "echo", echoes);
    pawl_add_workflow(app, "plan", plans);
    write_file("agent.yaml", "{name: ops, model: {provider: script, rules: [{say: Hello there.}]}}");
    listener l = {0};
    arena *a = &served.arena;
    assert_true(!listener_parse(a, "127.0.0.1:0", &l) && !listener_open(a, &l));
    val failure = NULL, agents = val_object(a, "ops", val_copy(a, pawl_agent_file("agent.yaml")), NULL);
    served.port = l.port;
    served.server =
        server_new(a,
                   &(server_config){l.fd, access_tokens(a, TOKEN, NULL), VAL_LIST_OF(a, val_str(a, l.host)),
                                    agents, PATIENCE_S * 1000L},
                   &failure);
    assert_non_null(served.server);
    pawl_observe(app, observe, served.server);
}

static void *serve(void *data UNUSED)
{
    return (void *)server_run(served.server, &served.arena, host, served.stop[0]);
}

static int begin(void **state UNUSED)
{
    static const story STORY = {setup};
    trial_begin(&STORY, ON_REAL_HOST);
    start("ask", "asking", pawl_str("this"), NULL);
    settle("asking");
    start("plan", "planned", pawl_str("leap"), NULL);
    attend("planned");
    start(PAWL_AGENT, "turn", pawl_str("Hi."),
          pawl_with(pawl_agent_file("agent.yaml"), "session", pawl_str("s")));
    attend("turn");
    return pipe(served.stop) || pthread_create(&served.thread, NULL, serve, NULL) ? -1 : 0;
}

static int end(void **state UNUSED)
{
    void *failure = NULL;
    close(served.stop[1]);
    pthread_join(served.thread, &failure);
    trial_end();
    server_free(served.server);
    close(served.stop[0]);
    arena_free(&served.arena);
    return failure ? -1 : 0;
}

typedef struct {
    const char *path, *body; /* with a body, it is a POST */
    const char *enough;      /* the client leaves an endless stream once it holds this */
    buf received;
    long status;
    bool cut;
    const char *text;
} call;

static size_t receive(char *bytes, size_t size UNUSED, size_t count, void *data)
{
    call *c = data;
    buf_add(&c->received, bytes, count);
    return c->enough && strstr(buf_slice(&c->received).data, c->enough) ? 0 : count;
}

static void perform(call *c)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Authorization: Bearer " TOKEN);
    curl_easy_setopt(curl, CURLOPT_URL,
                     pawl_as_str(pawl_strf("http://127.0.0.1:%d%s", served.port, c->path)));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)PATIENCE_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, c);
    if (c->body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, pawl_json(json(c->body)));
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &c->status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    c->cut = result != CURLE_OK && result != CURLE_WRITE_ERROR;
    c->text = arena_str(frame_arena(), buf_slice(&c->received).data);
    buf_free(&c->received);
    if (result == CURLE_OPERATION_TIMEDOUT || result == CURLE_COULDNT_CONNECT)
        blame("%s gets no answer, after <%s>", c->path, c->text);
}

static size_t places;

/* False if it failed in a way that the client can see. */
static bool succeeds(call *c, size_t nth)
{
    faults_arm(FAULT_ALLOCATION, nth);
    perform(c);
    places = faults_disarm();
    bool fine = c->status / 100 == 2;
    bool refused = strstr(c->text, "out of memory") && (c->status == 503 || (fine && *c->text == ':'));
    if (faults_struck() > 0 && (c->cut || refused))
        return false;
    if (c->cut || !fine)
        blame("%s gets %ld: %s", c->path, c->status, c->text);
    return true;
}

static call under_test;
static const char *usual;

static size_t get_the_same(size_t nth)
{
    call c = under_test;
    bool whole = succeeds(&c, nth);
    if (nth == 0)
        usual = c.text;
    if (whole && !c.enough && strcmp(c.text, usual) != 0)
        blame("%s gives %s in place of %s", c.path, c.text, usual);
    if (whole && c.enough && !strstr(c.text, c.enough))
        blame("%s gives %s", c.path, c.text);
    return places;
}

static void sweep_call(call c)
{
    under_test = c;
    sweep_places(FAULT_ALLOCATION, MOST_TRIALS, get_the_same);
}

static void a_read_gives_the_whole_answer_or_an_error(void **state UNUSED)
{
    static const char *const PATHS[] = {"/",
                                        "/health",
                                        "/api/openapi.json",
                                        "/api/me",
                                        "/api/catalog",
                                        "/api/runs",
                                        "/api/runs?status=completed&q=tur&limit=5",
                                        "/api/runs/asking",
                                        "/api/runs/turn",
                                        "/api/runs/turn/history",
                                        "/api/runs/turn/history/2",
                                        "/api/runs/turn/audit",
                                        "/api/runs/turn/trace",
                                        "/api/runs/turn/events",
                                        "/api/inbox",
                                        "/api/sessions",
                                        "/api/sessions/s",
                                        "/api/schedules",
                                        "/v1/models",
                                        "/v1/models/ops"};
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        sweep_call((call){PATHS[i]});
    sweep_call((call){"/metrics", .enough = "pawl_requests_pending 1"});
    sweep_call((call){"/api/runs/asking/events", .enough = "gate"});
    sweep_call((call){"/api/changes", .enough = "{\"inbox\":1}"});
}

static size_t chat(size_t nth)
{
    call c = under_test;
    if (!succeeds(&c, nth))
        return places;
    val said = pawl_str("");
    for (const char *at = c.text; (at = strstr(at, "\"content\":\"")); at++) {
        const char *piece = at + strlen("\"content\":\"");
        said = pawl_strf("%s%.*s", pawl_as_str(said), (int)strcspn(piece, "\""), piece);
    }
    if (!val_is_str(said, "Hello there.") || !strstr(c.text, "\"finish_reason\":\"stop\""))
        blame("the chat gives %s", c.text);
    return places;
}

static void a_chat_gives_the_whole_answer_or_an_error(void **state UNUSED)
{
    static const char *const BODIES[] = {
        "{'model': 'ops', 'messages': [{'role': 'user', 'content': 'Hi.'}]}",
        "{'model': 'ops', 'stream': true, 'messages': [{'role': 'user', 'content': 'Hi.'},"
        " {'role': 'assistant', 'content': 'Yes?'}, {'role': 'user', 'content': 'Hi again.'}]}"};
    for (size_t i = 0; i < COUNT_OF(BODIES); i++) {
        under_test = (call){"/v1/chat/completions", BODIES[i]};
        sweep_places(FAULT_ALLOCATION, MOST_TRIALS, chat);
    }
}

typedef struct {
    const char *workflow; /* of the run that it is about; NULL if it makes one */
    const char *front, *back, *body;
    const char *status, *output;
} change;

static const change *changing;

static const char *prepare_run(const char *id)
{
    if (!changing->workflow)
        return id;
    start(changing->workflow, id, pawl_str(id), NULL);
    val wait = val_at(val_get(settle(id), "waiting"), 0);
    if (strstr(changing->back, "retry")) {
        granted(pawl_decide(host, text_in(wait, "id"), PAWL_REJECT, NULL), NULL);
        pawl_wait(host, id, &(pawl_wait_opts){.until_end = true});
    }
    return strstr(changing->front, "requests") ? text_in(wait, "id") : id;
}

/* One that fails is sent again, and may then be told that the first took effect. */
static size_t make_change(size_t nth)
{
    static int serial;
    const char *id = pawl_as_str(pawl_strf("r%d.", ++serial));
    const char *path = pawl_as_str(pawl_strf("%s%s%s", changing->front, prepare_run(id), changing->back));
    call c = {path, changing->body}, again = c;
    if (!succeeds(&c, nth)) {
        perform(&again);
        if (again.status / 100 != 2 && again.status != 409 &&
            !(again.status == 404 && strstr(path, "unschedule")))
            blame("%s then gets %ld: %s", path, again.status, again.text);
    }
    val report = settle(id);
    expect_text(text_in(report, "status"), changing->status);
    if (changing->output)
        expect_json(val_get(report, "output"), changing->output);
    return places;
}

static void a_write_that_is_acknowledged_has_taken_effect(void **state UNUSED)
{
    static const change CHANGES[] = {
        {NULL, "/api/workflows/echo/runs?id=", "", "{'a': [1]}", "completed", "{'a': [1]}"},
        {NULL, "/api/agents/ops/turns?id=", "", "{'message': 'Hi.', 'session': 't'}", "completed",
         "'Hello there.'"},
        {NULL, "/api/agents/ops/runs?id=", "", "{'alert': 1}", "completed", "'Hello there.'"},
        {NULL, "/api/runs/turn/rerun?id=", "", "{'from': 2}", "completed"},
        {"ask", "/api/requests/", "/approve", "{'value': 'edited'}", "completed", "'edited'"},
        {"ask", "/api/requests/", "/reject", "{'reason': 'no'}", "failed"},
        {"doubt", "/api/requests/", "/resolve", "{'resolution': 'done', 'value': 7}", "completed", "7"},
        {"ask", "/api/runs/", "/cancel", "{'reason': 'enough'}", "cancelled"},
        {"ask", "/api/runs/", "/retry", "{}", "waiting"},
        {"listen", "/api/runs/", "/signals/go", "[1, 2]", "completed", "[1, 2]"},
        {"plan", "/api/schedules/", "/unschedule", "{}", "completed"}};
    for (changing = CHANGES; changing < CHANGES + COUNT_OF(CHANGES); changing++)
        sweep_places(FAULT_ALLOCATION, MOST_TRIALS, make_change);
    assert_int_equal(val_len(pawl_schedules(host)), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_read_gives_the_whole_answer_or_an_error, begin, end),
        cmocka_unit_test_setup_teardown(a_chat_gives_the_whole_answer_or_an_error, begin, end),
        cmocka_unit_test_setup_teardown(a_write_that_is_acknowledged_has_taken_effect, begin, end),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
