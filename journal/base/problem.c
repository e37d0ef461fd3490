#include "journal/base/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Truncation must not leave half a character: messages become strings, which are UTF-8. */
static void drop_cut_character(char *text)
{
    size_t end = strlen(text);
    while (end > 0 && ((unsigned char)text[end - 1] & 0xC0) == 0x80)
        end--;
    if (end > 0 && (unsigned char)text[end - 1] >= 0xC0)
        text[end - 1] = '\0';
}

bool problem_set(problem *p, const char *format, ...)
{
    if (!p)
        return false;
    problem next; /* an argument may point into p */
    va_list args;
    va_start(args, format);
    if (vsnprintf(next.message, sizeof next.message, format, args) >= (int)sizeof next.message)
        drop_cut_character(next.message);
    va_end(args);
    *p = next;
    return false;
}

bool problem_wrap(problem *p, const char *format, ...)
{
    if (!p)
        return false;
    problem context;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context.message, sizeof context.message, format, args);
    va_end(args);
    return problem_set(p, "%s: %s", context.message, p->message);
}
