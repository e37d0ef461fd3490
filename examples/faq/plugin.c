/* A model that lives in the process. In place of an inference library it has a very small mind: it answers
 * with whichever of its facts shares the most words with the question, and its tokens are words. */
#include <ctype.h>
#include <pawl/pawl.h>
#include <string.h>
#include <strings.h>

enum { WINDOW_WORDS = 200, SHORTEST_KEYWORD = 4 };

/* Moves `*text` to its next word, and gives that word's length; 0 at the end. */
static size_t next_word(const char **text)
{
    while (**text && !isalnum((unsigned char)**text))
        ++*text;
    size_t len = 0;
    while (isalnum((unsigned char)(*text)[len]))
        len++;
    return len;
}

static int64_t count_words(const char *text)
{
    int64_t count = 0;
    for (size_t len = 0; (len = next_word(&text)) > 0; text += len)
        count++;
    return count;
}

static bool has_word(const char *text, const char *word, size_t word_len)
{
    for (size_t len = 0; (len = next_word(&text)) > 0; text += len)
        if (len == word_len && strncasecmp(text, word, len) == 0)
            return true;
    return false;
}

static const char *best_fact(pawl_val facts, const char *question)
{
    const char *best = "I know nothing about that.";
    int most = 0;
    for (size_t i = 0; i < pawl_len(facts); i++) {
        const char *fact = pawl_as_str(pawl_at(facts, i));
        const char *word = question;
        int shared = 0;
        for (size_t len = 0; (len = next_word(&word)) > 0; word += len)
            shared += len >= SHORTEST_KEYWORD && has_word(fact, word, len);
        if (shared > most) {
            most = shared;
            best = fact;
        }
    }
    return best;
}

static pawl_val answer(pawl_io *io, pawl_val request)
{
    pawl_val messages = pawl_get(request, "messages");
    pawl_usage usage = {0};
    const char *question = "";
    for (size_t i = 0; i < pawl_len(messages); i++) {
        question = pawl_get_str(pawl_at(messages, i), "content");
        usage.input += count_words(question);
    }
    if (usage.input > WINDOW_WORDS)
        return pawl_model_error(io, PAWL_CONTEXT_FULL,
                                pawl_fail("too_long", "it reads %d words at most", WINDOW_WORDS));

    const char *rest =
        best_fact(pawl_get(pawl_get(pawl_get(request, "model"), "options"), "facts"), question);
    while (*rest) {
        size_t len = 1 + strcspn(rest + 1, " ");
        usage.output++;
        pawl_model_usage(io, &usage);
        if (!pawl_model_stream(io, rest, len))
            break; /* the run was cancelled */
        rest += len;
    }
    return pawl_null(); /* the answer is what was streamed */
}

void pawl_setup(pawl_app *app)
{
    pawl_add_model_client(app, "faq", answer);
}
