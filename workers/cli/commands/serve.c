/* `serve`. All that can be wrong with its arguments is found before the store is opened. */
#include "sdk/agent/turn/pipeline.h"
#include "workers/cli/commands/commands.h"

#ifdef PAWL_SERVER

#include "journal/base/limits.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"
#include "workers/agentfile/agentfile.h"
#include "workers/cli/drive/crashes.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/server/access.h"
#include "workers/server/listener.h"
#include "workers/server/server.h"

#include <pawl/agent.h>
#include <stdlib.h>

static val read_agents(const cli *c)
{
    val agents = val_object_of(frame_arena(), NULL, NULL, 0);
    for (size_t i = 0; i < c->operand_count; i++) {
        val settings = pawl_agent_file(c->operands[i]);
        if (val_failed(settings))
            return settings;
        const char *name = val_str_or(val_get(val_get(settings, "agent"), "name"), "");
        if (val_get(agents, name))
            return pawl_fail("invalid", "%s: another file has an agent \"%s\"; give each its own \"name\"",
                             c->operands[i], name);
        agents = pawl_with(agents, name, settings);
    }
    return agents;
}

static val read_hosts(const cli *c, const listener *l)
{
    val hosts = pawl_list(NULL, 0);
    for (size_t i = 0; i < c->given_count; i++) {
        const char *name = c->given[i].value;
        if (strcmp(c->given[i].option->name, "allow-host") != 0)
            continue;
        if (!*name || strpbrk(name, "/* ,"))
            return pawl_fail("invalid", "--allow-host takes one name, such as pawl.example.com, not %s",
                             text_quote(frame_arena(), slice_of(name)));
        hosts = pawl_append(hosts, pawl_str(name));
    }
    if (l->loopback)
        return pawl_append(hosts, pawl_str(l->host));
    return val_len(hosts) > 0
               ? hosts
               : pawl_fail("invalid",
                           "other machines can reach %s, and nothing here is encrypted; if you mean "
                           "that, say by which name with --allow-host",
                           l->host);
}

static val read_idle_time(const cli *c, int64_t *ms)
{
    const char *text = cli_value(c, "idle-timeout");
    *ms = LIMIT_HTTP_IDLE_MS;
    if (!text || (text_parse_duration(slice_of(text), ms) && *ms > 0 && *ms <= 3600L * 1000))
        return NULL;
    return pawl_fail("invalid", "--idle-timeout takes a time of up to 1h, such as 30s, not %s",
                     text_quote(frame_arena(), slice_of(text)));
}

static val configure(cli *c, const char *secret, listener *l, server_config *config)
{
    arena *a = frame_arena();
    const char *address = cli_value(c, "listen");
    val failure = listener_parse(a, address ? address : USUAL_ADDRESS, l);
    if (failure || (failure = read_idle_time(c, &config->idle_ms)) ||
        val_failed(failure = config->hosts = read_hosts(c, l)) ||
        val_failed(failure = config->tokens = access_tokens(a, secret, cli_value(c, "tokens"))) ||
        val_failed(failure = config->agents = read_agents(c)))
        return failure;
    const char *weak = access_weak_token(config->tokens);
    if (weak && cli_value(c, "allow-host"))
        return pawl_fail("invalid",
                         "the token of \"%s\" could be guessed; with --allow-host each needs %d characters",
                         weak, LIMIT_TOKEN_LEAST_BYTES);
    if (weak)
        pen_line(&c->err, INK_WARN, "Warning: the token of \"%s\" could be guessed; give it %d characters.",
                 weak, LIMIT_TOKEN_LEAST_BYTES);
    failure = listener_open(a, l);
    config->listener = l->fd;
    return failure;
}

/* A secret from the environment is not printed, since this may be a service's log. */
static void announce(cli *c, const listener *l, const server_config *config, val made_secret)
{
    const char *host = l->loopback ? l->host : val_str_or(val_at(config->hosts, 0), "");
    val url = pawl_strf("http://%s:%d", host, l->port);
    if (c->json) {
        pen_json_line(&c->out,
                      pawl_object("event", pawl_str("listening"), "url", url, "token", made_secret, NULL));
        pen_flush(&c->out);
        return;
    }
    pen_line(&c->err, INK_PLAIN, "Serving on %s. Ctrl-C stops.", val_slice(url).data);
    pen_put(&c->err, INK_PLAIN, "Sign in: ");
    if (made_secret)
        pen_line(&c->err, INK_COMMAND, "%s/#token=%s", val_slice(url).data, val_slice(made_secret).data);
    else
        pen_line(&c->err, INK_PLAIN, "open that address, and give it the token in PAWL_TOKEN.");
}

/* What an agent has in C is known only once the host is open. */
static val check_agents(const cli *c, val agents)
{
    for (size_t i = 0; i < val_len(agents); i++) {
        val pipeline = pipeline_of(c->host, val_at(agents, i));
        if (val_failed(pipeline))
            return agentfile_locate(frame_arena(), c->operands[i], pipeline);
    }
    return NULL;
}

static int serve(cli *c)
{
    arena *a = frame_arena();
    const char *secret = getenv("PAWL_TOKEN");
    val made_secret = secret && *secret ? NULL : access_new_secret(a);
    listener l = {0};
    server_config config = {0};
    val failure = configure(c, made_secret ? val_slice(made_secret).data : secret, &l, &config);
    /* Only now, so that the port and the token stay the same when it starts again. */
    int code = CODE_FAILED;
    if (!failure && crashes_supervise(c, &code))
        return code;
    server *s = failure ? NULL : server_new(a, &config, &failure);
    if (!s)
        return cli_refuse(c, failure);
    bool opened = settings_open_scheduled(c, &(cli_opening){.create = true,
                                                            .driving = DRIVE_ALL,
                                                            .observer = server_observe,
                                                            .observer_data = s,
                                                            .agents = config.agents});
    if (opened && !(failure = check_agents(c, config.agents))) {
        announce(c, &l, &config, made_secret);
        failure = server_run(s, a, c->host, interrupts_fd(c->interrupts));
    }
    code = interrupts_code(c->interrupts) ? CODE_OK : CODE_USAGE;
    cli_close(c);
    server_free(s);
    if (!opened || failure)
        return opened ? cli_refuse(c, failure) : code;
    pen_erase(&c->err);
    pen_line(&c->err, INK_PLAIN,
             "Stopped. Finished work is kept, and `serve`, `work` or `resume` continues the rest.");
    return CODE_OK;
}

#else

static int serve(cli *c)
{
    return cli_fail(c, CODE_USAGE, "this build has no server; build with -DPAWL_SERVER=ON, or use `work`");
}

#endif

static const cli_option OPTIONS[] = {
    {"listen", "HOST:PORT", "where to listen (default: 127.0.0.1:7295; port 0 takes a free one)"},
    {"tokens", "FILE", "more tokens, each with a name, and perhaps only for reading or for starting runs"},
    {"allow-host", "NAME", "also answer to this name, such as a reverse proxy's", true},
    {"idle-timeout", "TIME", "how long a client may take to send a request (default: 30s)"},
    QUIET_OPTION,
    {NULL}};

const cli_command SERVE_COMMAND = {"serve",
                                   "[AGENT.yaml...]",
                                   0,
                                   SIZE_MAX,
                                   "Keep driving every run, and serve the API and the console",
                                   "Every request needs a token: the one in PAWL_TOKEN, or else a new one, "
                                   "which is printed. The agents that\n"
                                   "are named can be started, and are the models of /v1/chat/completions.",
                                   OPTIONS,
                                   serve};
