#include "workers/server/assets.h"

#include "workers/yaml/document.h"

const asset *asset_find(const char *path)
{
    for (const asset *file = ASSETS; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

val asset_description(arena *a)
{
    const node *root = NULL;
    val failure = document_parse(a, "openapi.yaml", asset_find("openapi.yaml")->content, &root);
    return failure ? failure : root->value;
}
