/* The floor: LMDB with full sync, appending records to one tree, with no index, hash or encoding. */
#include "bench.h"

#include <lmdb.h>
#include <string.h>

static void succeed(int code)
{
    if (code != MDB_SUCCESS)
        die("LMDB: %s", mdb_strerror(code));
}

static void commit_records(MDB_env *env, int64_t count, size_t *last_key)
{
    char payload[PAYLOAD_BYTES];
    memset(payload, 'x', sizeof payload);
    MDB_txn *txn;
    MDB_dbi tree;
    succeed(mdb_txn_begin(env, NULL, 0, &txn));
    succeed(mdb_dbi_open(txn, NULL, MDB_INTEGERKEY, &tree));
    for (int64_t i = 0; i < count; i++) {
        ++*last_key;
        MDB_val key = {sizeof *last_key, last_key}, value = {sizeof payload, payload};
        succeed(mdb_put(txn, tree, &key, &value, MDB_APPEND));
    }
    succeed(mdb_txn_commit(txn));
}

meter measure_lmdb(const char *folder, workload work)
{
    MDB_env *env;
    size_t last_key = 0;
    succeed(mdb_env_create(&env));
    succeed(mdb_env_set_mapsize(env, (size_t)1 << 34));
    succeed(mdb_env_open(env, folder, 0, 0600));
    commit_records(env, 1, &last_key);

    meter m;
    meter_start(&m);
    for (int64_t i = 0; i < work.groups; i++)
        commit_records(env, work.per_group, &last_key);
    meter_stop(&m);

    MDB_stat stat;
    succeed(mdb_env_stat(env, &stat));
    if ((int64_t)stat.ms_entries != 1 + work.groups * work.per_group)
        die("LMDB holds %zu records, which is not what was written", stat.ms_entries);
    mdb_env_close(env);
    return m;
}
