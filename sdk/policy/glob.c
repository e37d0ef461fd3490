#include "sdk/policy/glob.h"

#include "journal/base/limits.h"

#include <string.h>

const char *policy_glob_fault(slice glob)
{
    if (glob.len > LIMIT_GLOB_BYTES)
        return "is longer than the limit for a glob; use a list of shorter ones";
    for (size_t at = 0; at < glob.len; at++) {
        /* Read as plain text, "*.{pem,key}" would make a rejecting rule that never rejects. */
        if (glob.data[at] == '{' || glob.data[at] == '[')
            return "has a brace or a bracket; list the choices as separate globs, or put a backslash before "
                   "it";
        if (glob.data[at] == '\\' && ++at == glob.len)
            return "ends in a backslash; double it to match one";
    }
    return NULL;
}

/* The text is read once, while every place in the glob that it can have reached is kept. */
enum {
    BEFORE = 1, /* what stands at this place has matched nothing yet */
    WITHIN = 2  /* it has begun to match */
};

typedef struct {
    unsigned char at[LIMIT_GLOB_BYTES + 1];
} places;

static size_t stars_at(slice glob, size_t at)
{
    size_t count = 0;
    while (at + count < glob.len && glob.data[at + count] == '*')
        count++;
    return count;
}

static void pass_empty_stars(slice glob, places *reached)
{
    for (size_t at = 0; at < glob.len; at++) {
        size_t stars = reached->at[at] ? stars_at(glob, at) : 0, after = at + stars;
        if (stars == 0)
            continue;
        reached->at[after] |= BEFORE;
        bool segment = (at == 0 || glob.data[at - 1] == '/') && after < glob.len && glob.data[after] == '/';
        if (stars > 1 && segment && (reached->at[at] & BEFORE))
            reached->at[after + 1] |= BEFORE;
    }
}

/* `ends` is whether `byte` is the last of its character. False if no place is left. */
static bool advance(slice glob, const places *from, char byte, bool ends, places *to)
{
    bool alive = false;
    memset(to->at, 0, glob.len + 1);
    for (size_t at = 0; at < glob.len; at++) {
        if (!from->at[at])
            continue;
        size_t stars = stars_at(glob, at), plain = at + (glob.data[at] == '\\');
        bool wild = stars > 0 || glob.data[at] == '?';
        if (wild ? byte == '/' && stars < 2 : byte != glob.data[plain])
            continue;
        if (stars > 0 || (wild && !ends))
            to->at[at] |= WITHIN;
        else
            to->at[plain + 1] |= BEFORE;
        alive = true;
    }
    return alive;
}

bool policy_glob_matches(slice glob, slice text)
{
    INVARIANT(glob.len <= LIMIT_GLOB_BYTES);
    places turns[2] = {{{BEFORE}}};
    pass_empty_stars(glob, &turns[0]);
    for (size_t i = 0; i < text.len; i++) {
        bool ends = i + 1 == text.len || ((unsigned char)text.data[i + 1] & 0xC0) != 0x80;
        if (!advance(glob, &turns[i % 2], text.data[i], ends, &turns[(i + 1) % 2]))
            return false;
        pass_empty_stars(glob, &turns[(i + 1) % 2]);
    }
    return turns[text.len % 2].at[glob.len] != 0;
}
