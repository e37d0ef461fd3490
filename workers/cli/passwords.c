/* A store's URL may hold a password, which neither `ps` nor a message may show. */
#include "journal/location.h"
#include "journal/store.h"
#include "sdk/value/frame.h"
#include "workers/cli/cli.h"

#include <errno.h>
#include <string.h>

const char *cli_printable(const char *location)
{
    const char *shown = store_printable(frame_arena(), location);
    return shown ? shown : "the store";
}

/* The URL that the word is, or that is its value as an option; NULL unless it has something to hide. */
static const char *secret_url(const char *word)
{
    const char *equals = word[0] == '-' ? strchr(word, '=') : NULL;
    const char *url = equals ? equals + 1 : word;
    return location_is_postgres(url) && strcmp(cli_printable(url), url) != 0 ? url : NULL;
}

char **cli_hide_passwords(cli *c, int argc, char **argv)
{
    /* Any other array may be constant, and is not what `ps` reads. */
    bool is_title = argc > 0 && argv[0] == program_invocation_name;
    char **words = arena_array(frame_arena(), (size_t)argc + 1, sizeof *words);
    for (int i = 0; words && i < argc; i++) {
        const char *url = secret_url(argv[i]);
        words[i] = url ? arena_str(frame_arena(), argv[i]) : argv[i];
        if (!words[i])
            return NULL;
        if (url && is_title)
            strncpy(argv[i] + (url - argv[i]), cli_printable(url), strlen(url));
    }
    c->words = words;
    return words;
}

static const char *without(const char *message, const char *url)
{
    for (const char *at = NULL; url && message && (at = strstr(message, url));)
        message = arena_printf(frame_arena(), "%.*s%s%s", (int)(at - message), message, cli_printable(url),
                               at + strlen(url));
    return message;
}

const char *cli_without_passwords(const cli *c, const char *message)
{
    for (char **word = c->words; word && *word; word++)
        message = without(message, secret_url(*word));
    return without(message, secret_url(cli_store(c)));
}
