/* Run by the build: copies the man page's template, and fills in the commands and options from the table that
 * `pawl help` reads. Usage: pawl_man_writer TEMPLATE PAGE */
#include "workers/cli/cli.h"

#include <stdlib.h>
#include <string.h>

/* Text for roff, in which `code` is bold. An empty line starts a paragraph. */
static void add_text(buf *page, const char *text)
{
    bool in_code = false;
    for (const char *at = text; *at; at++) {
        bool starts_line = at == text || at[-1] == '\n';
        if (starts_line && *at == '\n')
            buf_add_str(page, ".IP");
        else if (starts_line && *at == '.')
            buf_add_str(page, "\\&");
        in_code ^= *at == '`';
        const char *escape = *at == '`'    ? (in_code ? "\\fB" : "\\fR")
                             : *at == '-'  ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                                           : NULL;
        buf_add(page, escape ? escape : at, escape ? strlen(escape) : 1);
    }
}

static void add_heading(buf *page, const char *dashes, const char *name, const char *arguments)
{
    buf_printf(page, ".TP\n\\fB%s", dashes);
    add_text(page, name);
    if (arguments && *arguments) {
        buf_add_str(page, "\\fR \\fI");
        add_text(page, arguments);
    }
    buf_add_str(page, "\\fR\n");
}

static void add_options(buf *page, const cli_option *option)
{
    for (; option->name; option++) {
        add_heading(page, "\\-\\-", option->name, option->value);
        add_text(page, option->help);
        buf_add_str(page, "\n");
    }
}

static void add_command(buf *page, const cli_command *command)
{
    add_heading(page, "pawl ", command->name, command->operands);
    add_text(page, command->summary);
    buf_add_str(page, ".\n");
    if (command->details) {
        buf_add_str(page, ".IP\n");
        add_text(page, command->details);
        if (command->details[strlen(command->details) - 1] != '\n')
            buf_add_str(page, "\n");
    }
    if (command->options) {
        buf_add_str(page, ".RS\n");
        add_options(page, command->options);
        buf_add_str(page, ".RE\n");
    }
}

static void add_line(buf *page, const char *line)
{
    if (strcmp(line, "%OPTIONS%\n") == 0) {
        add_options(page, GLOBAL_OPTIONS);
    } else if (strcmp(line, "%COMMANDS%\n") == 0) {
        for (const cli_command *const *command = COMMANDS; *command; command++)
            if ((*command)->summary)
                add_command(page, *command);
    } else {
        buf_add_str(page, line);
    }
}

static bool read_page(const char *template, buf *page)
{
    FILE *file = fopen(template, "r");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        add_line(page, line);
    free(line);
    bool whole = feof(file) && !page->failed;
    return fclose(file) == 0 && whole;
}

static bool write_page(const char *path, const buf *page)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool whole = fwrite(page->data, 1, page->len, file) == page->len;
    return fclose(file) == 0 && whole;
}

int main(int argc, char **argv)
{
    buf page = {0};
    bool written = argc == 3 && read_page(argv[1], &page) && write_page(argv[2], &page);
    if (!written)
        perror("cannot make the man page");
    buf_free(&page);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
