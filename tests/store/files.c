#include "tests/store/files.h"

#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *make_scratch_folder(arena *a)
{
    const char *base = getenv("TMPDIR");
    char *path = arena_printf(a, "%s/pawl-store-XXXXXX", base && *base ? base : "/tmp");
    INVARIANT(path && mkdtemp(path));
    return path;
}

const char *path_in(arena *a, const char *folder, const char *name)
{
    const char *path = arena_printf(a, "%s/%s", folder, name);
    INVARIANT(path);
    return path;
}

size_t file_bytes(const char *path)
{
    struct stat file;
    INVARIANT(stat(path, &file) == 0);
    return (size_t)file.st_size;
}

slice read_file(arena *a, const char *path)
{
    size_t len = file_bytes(path);
    char *bytes = arena_array(a, len + 1, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    INVARIANT(bytes && fd >= 0 && read(fd, bytes, len) == (ssize_t)len);
    close(fd);
    return (slice){bytes, len};
}

static void write_at(const char *path, int flags, size_t offset, slice bytes)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
    INVARIANT(fd >= 0 && pwrite(fd, bytes.data, bytes.len, (off_t)offset) == (ssize_t)bytes.len);
    close(fd);
}

void write_file(const char *path, slice bytes)
{
    write_at(path, O_CREAT | O_TRUNC, 0, bytes);
}

void patch_file(const char *path, size_t offset, slice bytes)
{
    write_at(path, 0, offset, bytes);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

void remove_tree(const char *path)
{
    INVARIANT(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

uint64_t next_random(uint64_t *state) /* SplitMix64 */
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

enum { BODY_HEADER_BYTES = 6 }; /* an array of one, and a string with a 32-bit length */

static char *begin_body(arena *a, size_t len)
{
    char *bytes = arena_alloc(a, BODY_HEADER_BYTES + len);
    uint32_t size = htobe32((uint32_t)len);
    INVARIANT(bytes);
    bytes[0] = '\x91';
    bytes[1] = '\xDB';
    memcpy(bytes + 2, &size, sizeof size);
    return bytes;
}

slice random_body(arena *a, uint64_t seed, size_t len)
{
    char *bytes = begin_body(a, len);
    uint64_t bits = 0;
    for (size_t i = 0; i < len; i++, bits >>= 4) {
        if (i % 16 == 0)
            bits = next_random(&seed);
        bytes[BODY_HEADER_BYTES + i] = (char)('a' + (bits & 15));
    }
    return (slice){bytes, BODY_HEADER_BYTES + len};
}

slice body_of_string(arena *a, slice string)
{
    char *bytes = begin_body(a, string.len);
    memcpy(bytes + BODY_HEADER_BYTES, string.data, string.len);
    return (slice){bytes, BODY_HEADER_BYTES + string.len};
}
