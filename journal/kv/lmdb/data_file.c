/* A healthy file can be shorter than its header says: LMDB never writes pages that one transaction both
 * took and freed. So a short file is refused only if a missing page is not on the free list. */
#include "journal/kv/lmdb/data_file.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* LMDB's data format, version 1, which is in the machine's own word size and byte order. */
#define DATA_MAGIC 0xBEEFC0DEU
enum { DATA_VERSION = 1, PAGE_IS_BRANCH = 1, NODE_OVERFLOWS = 1, DEEPEST_TREE = 32 };
enum { SMALLEST_PAGE = 512, LARGEST_PAGE = 65536, MOST_ATTEMPTS = 100 };

typedef struct {
    size_t number;
    uint16_t unused, flags, offsets_end, nodes_start;
} page_header;

typedef struct {
    uint16_t low, high, flags, key_bytes; /* low and high: a leaf's value size, or a branch's child */
} node_header;

typedef struct {
    uint32_t page_bytes;
    uint16_t flags, depth;
    size_t branch_pages, leaf_pages, overflow_pages, entries, root;
} tree_header;

typedef struct {
    page_header page;
    uint32_t magic, version;
    size_t address, map_bytes;
    tree_header free_list, data;
    size_t last_page, transaction;
} file_header;

typedef struct {
    int fd;
    size_t page_bytes, pages_in_file;
    size_t visits_left; /* ends the walk of a damaged tree */
    size_t missing_but_free;
} free_walk;

static bool read_at(int fd, size_t offset, void *out, size_t len)
{
    return pread(fd, out, len, (off_t)offset) == (ssize_t)len;
}

static bool read_header_at(int fd, size_t offset, file_header *header)
{
    if (!read_at(fd, offset, header, sizeof *header))
        return false;
    uint32_t page_bytes = header->free_list.page_bytes;
    return header->magic == DATA_MAGIC && header->version == DATA_VERSION && page_bytes >= SMALLEST_PAGE &&
           page_bytes <= LARGEST_PAGE && (page_bytes & (page_bytes - 1)) == 0;
}

static bool read_newer_header(int fd, file_header *header)
{
    file_header second;
    if (!read_header_at(fd, 0, header) || !read_header_at(fd, header->free_list.page_bytes, &second) ||
        second.free_list.page_bytes != header->free_list.page_bytes)
        return false;
    if (second.transaction > header->transaction)
        *header = second;
    return true;
}

/* A value of the free list is a count, then page numbers in falling order. */
static bool count_free_pages(free_walk *walk, size_t offset)
{
    size_t count = 0;
    if (!read_at(walk->fd, offset, &count, sizeof count))
        return false;
    for (size_t i = 1; i <= count; i++) {
        size_t page = 0;
        if (!read_at(walk->fd, offset + i * sizeof page, &page, sizeof page))
            return false;
        if (page < walk->pages_in_file)
            break;
        walk->missing_but_free++;
    }
    return true;
}

static bool walk_leaf_node(free_walk *walk, size_t offset, const node_header *node)
{
    size_t value = offset + sizeof *node + node->key_bytes;
    size_t overflow_page = 0;
    if (!(node->flags & NODE_OVERFLOWS))
        return count_free_pages(walk, value);
    return read_at(walk->fd, value, &overflow_page, sizeof overflow_page) &&
           count_free_pages(walk, overflow_page * walk->page_bytes + sizeof(page_header));
}

static bool walk_page(free_walk *walk, size_t number, int depth)
{
    size_t start = number * walk->page_bytes;
    page_header page;
    if (number >= walk->pages_in_file || depth > DEEPEST_TREE || walk->visits_left-- == 0 ||
        !read_at(walk->fd, start, &page, sizeof page))
        return false;
    for (size_t at = sizeof page; at < page.offsets_end; at += sizeof(uint16_t)) {
        uint16_t offset = 0;
        node_header node;
        if (!read_at(walk->fd, start + at, &offset, sizeof offset) ||
            !read_at(walk->fd, start + offset, &node, sizeof node))
            return false;
        uint64_t child = node.low | (uint64_t)node.high << 16 | (uint64_t)node.flags << 32;
        if (page.flags & PAGE_IS_BRANCH ? !walk_page(walk, (size_t)child, depth + 1)
                                        : !walk_leaf_node(walk, start + offset, &node))
            return false;
    }
    return true;
}

static bool holds_all_pages(int fd, const file_header *header)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return false;
    size_t pages = (size_t)file.st_size / header->free_list.page_bytes;
    if (pages > header->last_page)
        return true;
    free_walk walk = {fd, header->free_list.page_bytes, pages, pages, 0};
    return walk_page(&walk, header->free_list.root, 0) &&
           walk.missing_but_free == header->last_page + 1 - pages;
}

bool data_file_check(int fd, problem *p)
{
    file_header previous = {0};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        file_header header;
        char first_byte = 0;
        if (!read_newer_header(fd, &header))
            return problem_set(
                p, "%s", read_at(fd, 0, &first_byte, 1) ? "has a damaged or incomplete header" : "is empty");
        if (holds_all_pages(fd, &header))
            return true;
        /* A verdict counts only if no writer changed the free list under the walk. */
        if (memcmp(&header, &previous, sizeof header) == 0)
            break;
        previous = header;
    }
    return problem_set(p, "has been cut short");
}
