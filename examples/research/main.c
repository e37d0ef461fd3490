/* Research under a budget: a model splits a topic into questions, branches answer them from the text files
 * in ./notes, and the model sums up. If the budget runs out, a person can add to it or take the draft.
 * README.md has the commands. */
#include <pawl/pawl.h>

#include <glob.h>
#include <stdio.h>
#include <string.h>

enum { MICRO_DOLLARS_A_CENT = 10000, MOST_CENTS = 100000, MOST_LINES = 20, LINE_BYTES = 1024 };

static const char PLAN_SCHEMA[] = "{\"type\": \"array\", \"items\": {\"type\": \"string\"},"
                                  " \"minItems\": 1, \"maxItems\": 8}";
static const char SEARCH_SCHEMA[] = "{\"type\": \"object\", \"required\": [\"word\"],"
                                    " \"properties\": {\"word\": {\"type\": \"string\", \"minLength\": 1}}}";

/* So that it runs with no key; each of its replies costs a cent. `--model` puts a real model in its place. */
static const char SCRIPTED_MODEL[] =
    "{\"provider\": \"script\", \"price\": {\"input\": 0, \"output\": 100}, \"max_tokens\": 100, \"rules\": ["
    " {\"user\": \"^List\", \"usage\": {\"input\": 50, \"output\": 100},"
    "  \"say\": [\"What is a pawl?\", \"What is a tooth?\", \"What is backlash?\"]},"
    " {\"user\": \"(\\\\w+)\\\\?$\", \"usage\": {\"input\": 50, \"output\": 100},"
    "  \"call\": {\"name\": \"search\", \"arguments\": {\"word\": \"{{1}}\"}}},"
    " {\"tool\": \"search\", \"usage\": {\"input\": 50, \"output\": 100}, \"say\": \"{{result}}\"},"
    " {\"usage\": {\"input\": 50, \"output\": 100}, \"say\": \"A script sums up nothing; see the "
    "findings.\"}]}";

static pawl_val search_notes(pawl_io *io, pawl_val arguments)
{
    (void)io;
    const char *word = pawl_get_str(arguments, "word");
    const char *found = "";
    size_t count = 0;
    glob_t notes = {0};
    glob("notes/*.txt", 0, NULL, &notes);
    for (size_t i = 0; i < notes.gl_pathc; i++) {
        FILE *file = fopen(notes.gl_pathv[i], "r");
        for (char line[LINE_BYTES]; file && count < MOST_LINES && fgets(line, sizeof line, file);) {
            if (strstr(line, word))
                found = pawl_as_str(
                    pawl_strf("%s%s%.*s", found, count++ ? "\n" : "", (int)strcspn(line, "\r\n"), line));
        }
        if (file)
            fclose(file);
    }
    globfree(&notes);
    return count > 0 ? pawl_str(found) : pawl_strf("No note in ./notes mentions \"%s\".", word);
}

static const pawl_step_def search = {.name = "search", .fn = search_notes};

static pawl_val answer_question(pawl_ctx *c, pawl_val question)
{
    const pawl_tool_def tool = {.description = "Gives the lines of the notes that hold a word.",
                                .parameters = SEARCH_SCHEMA,
                                .step = &search};
    pawl_val answer = pawl_llm(c, "answer",
                               &(pawl_llm_opts){.system = "Answer briefly, from the notes alone.",
                                                .input = question,
                                                .tools = &tool,
                                                .tool_count = 1,
                                                .max_rounds = 6});
    return pawl_object("question", question, "answer", answer, NULL);
}

static pawl_val plan(pawl_ctx *c, pawl_val topic)
{
    return pawl_llm(c, "plan",
                    &(pawl_llm_opts){
                        .prompt = "List the questions to ask about:", .input = topic, .schema = PLAN_SCHEMA});
}

static pawl_val investigate(pawl_ctx *c, pawl_val topic)
{
    pawl_val questions = pawl_scope(c, "plan", plan, topic, &(pawl_scope_opts){.thread = PAWL_THREAD_FRESH});
    pawl_draft(c, pawl_object("questions", questions, NULL));
    pawl_val findings =
        pawl_fork(c, "questions", answer_question, questions, &(pawl_fork_opts){.parallel = 4});
    pawl_val report = pawl_object("findings", findings, NULL);
    pawl_draft(c, report);
    pawl_val summary =
        pawl_llm(c, "sum up", &(pawl_llm_opts){.prompt = "Sum up these findings.", .input = findings});
    return pawl_with(report, "summary", summary);
}

static pawl_val research(pawl_ctx *c, pawl_val input)
{
    int64_t cents = pawl_get_int(input, "cents");
    if (cents < 1 || cents > MOST_CENTS)
        return pawl_fail("invalid", "\"cents\" must be from 1 to %d", MOST_CENTS);
    return pawl_budget(c, "research", investigate, pawl_get(input, "topic"),
                       &(pawl_budget_opts){.cost = cents * MICRO_DOLLARS_A_CENT});
}

void pawl_setup(pawl_app *app)
{
    pawl_set_setting(app, "model", pawl_parse(SCRIPTED_MODEL));
    pawl_add_workflow(app, "research", research);
}

#ifndef WITHOUT_MAIN
int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
#endif
