/* Calls a network with an open batch, and a table lookup, from one program. */
#include <assert.h>
#include <string.h>

#include "net.h"
#include "table.h"

static float inputs[3][NET_INPUT_LENGTH], together[3][NET_OUTPUT_LENGTH], alone[NET_OUTPUT_LENGTH];
static _Alignas(NET_ARENA_ALIGN) unsigned char arena[NET_ARENA_BYTES];

int main(void) {
    for (int row = 0; row < 3; row++) {
        for (int i = 0; i < NET_INPUT_LENGTH; i++) inputs[row][i] = (float)((i + row) % 7);
    }
    assert(net_run_batch(3, (float *)inputs, (float *)together) == 0);
    assert(memcmp(together[0], together[2], sizeof alone) != 0);
    memset(arena, 0xff, sizeof arena);
    assert(net_run_in(arena, inputs[2], alone) == 0);
    assert(memcmp(alone, together[2], sizeof alone) == 0);

    float entry = 0;
    assert(table_run(&(int64_t){-1}, &entry) == 0 && entry == 30);
    assert(table_run(&(int64_t){3}, &entry) == TABLE_BAD_INDEX);
    assert(table_run(&(int64_t){INT64_MIN}, &entry) == TABLE_BAD_INDEX);
    return 0;
}
