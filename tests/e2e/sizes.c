/* A user's program whose workflows each take a number, and are as large in one way as it says. */
#include <pawl/pawl.h>
#include <stdio.h>

/* Lines that all differ, with characters that JSON escapes. */
static pawl_val make_text(pawl_io *io, pawl_val size)
{
    (void)io;
    enum { LINE_BYTES = 32 };
    size_t len = (size_t)pawl_as_int(size);
    char *text = pawl_alloc(len + LINE_BYTES + 1);
    for (size_t at = 0; text && at < len; at += LINE_BYTES)
        (void)snprintf(text + at, LINE_BYTES + 1, "line %010u of a \"long\" log\n", (unsigned)at);
    return text ? pawl_strn(text, len) : pawl_error();
}

static pawl_val same(pawl_io *io, pawl_val v)
{
    (void)io;
    return v;
}

static const pawl_step_def text_step = {.name = "make-text", .fn = make_text};
static const pawl_step_def same_step = {.name = "same", .fn = same};

static pawl_val numbers(pawl_val count)
{
    pawl_val all = pawl_list(NULL, 0);
    for (int64_t i = 0; i < pawl_as_int(count) && !pawl_error(); i++)
        all = pawl_append(all, pawl_int(i));
    return all;
}

static pawl_val length_of(pawl_val v)
{
    return pawl_failed(v) ? v : pawl_int((int64_t)pawl_len(v));
}

static pawl_val text(pawl_ctx *c, pawl_val size)
{
    return pawl_step(c, &text_step, size);
}

static pawl_val program(pawl_ctx *c, pawl_val size)
{
    pawl_val command = pawl_parse(
        pawl_as_str(pawl_strf("[\"sh\", \"-c\", \"yes a line of a log | head -c %s\"]", pawl_json(size))));
    return pawl_exec(c, "print", &(pawl_exec_opts){.command = command});
}

static pawl_val list(pawl_ctx *c, pawl_val count)
{
    return pawl_step(c, &same_step, numbers(count));
}

static pawl_val object(pawl_ctx *c, pawl_val count)
{
    pawl_val made = pawl_parse("{}");
    for (int64_t i = 0; i < pawl_as_int(count); i++)
        made = pawl_with(made, pawl_as_str(pawl_strf("key-%lld", (long long)i)), pawl_int(i));
    pawl_val back = pawl_step(c, &same_step, made);
    for (size_t i = 0; i < pawl_len(made); i++)
        if (pawl_get_int(back, pawl_key_at(made, i)) != (int64_t)i)
            return pawl_fail("wrong", "member %zu has changed", i);
    return pawl_equal(made, back) ? back : pawl_fail("wrong", "it has changed");
}

/* Counts words, of which a tenth differ. */
static pawl_val tally(pawl_ctx *c, pawl_val count)
{
    pawl_val counts = pawl_parse("{}");
    for (int64_t i = 0, words = pawl_as_int(count) / 10; i < pawl_as_int(count) && !pawl_error(); i++) {
        const char *word = pawl_as_str(pawl_strf("word-%lld", (long long)(i % words)));
        counts =
            pawl_with(counts, word, pawl_int(pawl_has(counts, word) ? pawl_get_int(counts, word) + 1 : 1));
    }
    return pawl_step(c, &same_step, counts);
}

/* A thousand values, each so deep. */
static pawl_val nesting(pawl_ctx *c, pawl_val depth)
{
    pawl_val all = pawl_list(NULL, 0);
    for (int64_t i = 0; i < 1000; i++) {
        pawl_val v = pawl_int(i);
        for (int64_t level = 1; level < pawl_as_int(depth) && !pawl_error(); level++)
            v = level % 2 ? pawl_list(&v, 1) : pawl_object("in", v, NULL);
        all = pawl_append(all, v);
    }
    return length_of(pawl_step(c, &same_step, all));
}

static pawl_val one_step(pawl_ctx *c, pawl_val v)
{
    return pawl_step(c, &same_step, v);
}

static pawl_val scopes(pawl_ctx *c, pawl_val depth)
{
    for (int64_t i = 0; i < 10; i++)
        one_step(c, pawl_int(i));
    int64_t left = pawl_as_int(depth);
    return left == 0 ? depth : pawl_scope(c, "inner", scopes, pawl_int(left - 1), NULL);
}

static pawl_val descendants(pawl_ctx *c, pawl_val depth)
{
    int64_t left = pawl_as_int(depth);
    return left == 0 ? depth : pawl_child(c, "descendants", pawl_int(left - 1), NULL);
}

static pawl_val branches(pawl_ctx *c, pawl_val count)
{
    return length_of(pawl_fork(c, "each", one_step, numbers(count), NULL));
}

static pawl_val one_child(pawl_ctx *c, pawl_val v)
{
    return pawl_child(c, "one-step", v, NULL);
}

static pawl_val children(pawl_ctx *c, pawl_val count)
{
    return length_of(pawl_fork(c, "each", one_child, numbers(count), NULL));
}

static pawl_val steps(pawl_ctx *c, pawl_val count)
{
    for (int64_t i = 0; i < pawl_as_int(count); i++)
        one_step(c, pawl_int(i));
    return count;
}

static pawl_val count_down(pawl_ctx *c, pawl_val left)
{
    int64_t n = pawl_as_int(one_step(c, left));
    return n <= 1 ? pawl_halt(c, pawl_int(0)) : pawl_int(n - 1);
}

static pawl_val loop(pawl_ctx *c, pawl_val count)
{
    return pawl_loop(c, "down", count_down, count);
}

/* All are sent before any is read, and they are read in another order. */
static pawl_val signals(pawl_ctx *c, pawl_val count)
{
    for (int64_t i = 0; i < pawl_as_int(count); i++)
        pawl_send_signal(c, pawl_get_str(pawl_current(), "id"), i % 2 ? "odd" : "even", pawl_int(i));
    for (int64_t first = 1; first >= 0; first--)
        for (int64_t i = first; i < pawl_as_int(count); i += 2)
            if (pawl_as_int(pawl_receive_signal(c, first ? "odd" : "even", NULL)) != i)
                return pawl_fail("wrong", "signal %lld is out of order", (long long)i);
    return count;
}

void pawl_setup(pawl_app *app)
{
    static const struct {
        const char *name;
        pawl_fn fn;
    } all[] = {
        {"text", text},         {"program", program},   {"list", list},     {"object", object},
        {"tally", tally},       {"nesting", nesting},   {"scopes", scopes}, {"descendants", descendants},
        {"branches", branches}, {"children", children}, {"steps", steps},   {"loop", loop},
        {"signals", signals},   {"one-step", one_step}};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        pawl_add_workflow(app, all[i].name, all[i].fn);
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
