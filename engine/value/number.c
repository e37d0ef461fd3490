#include "engine/value/decimal.h"
#include "engine/value/node.h"
#include "engine/value/utf8.h"

#include <float.h>
#include <math.h>
#include <string.h>

static size_t packed_int_size(int64_t i)
{
    if (i >= -32 && i <= INT8_MAX)
        return 1;
    if (i >= INT8_MIN && i <= UINT8_MAX)
        return 2;
    if (i >= INT16_MIN && i <= UINT16_MAX)
        return 3;
    return i >= INT32_MIN && i <= UINT32_MAX ? 5 : 9;
}

val val_int(arena *a, int64_t i)
{
    int_node *node = arena_alloc(a, sizeof *node);
    if (!node)
        return val_out_of_memory();
    *node = (int_node){{.kind = VAL_INT, .size = (uint32_t)packed_int_size(i)}, i};
    return &node->head;
}

static val make_real(arena *a, double d, slice exact)
{
    real_node *node = arena_alloc(a, sizeof *node);
    if (!node || (exact.len > 0 && !(exact.data = arena_copy(a, exact.data, exact.len))))
        return val_out_of_memory();
    *node = (real_node){.value = d, .exact = exact};
    size_t size = exact.len > 0 ? node_header_size(1) + node_string_size(exact.len) : 9;
    return node_seal(a, &node->head, VAL_REAL, size, 0);
}

val val_real(arena *a, double d)
{
    if (!isfinite(d))
        return node_refuse(a, "invalid", "a number must be finite, but this one is %s",
                           isnan(d) ? "NaN" : "infinite");
    return make_real(a, d, (slice){0});
}

static bool survives_as(const decimal *d, double real)
{
    if (d->count <= DBL_DIG && d->exponent > DBL_MIN_10_EXP && d->exponent < DBL_DIG)
        return true;
    number_text text;
    decimal printed;
    decimal_read(decimal_print_real(real, &text), &printed);
    return decimal_compare(d, &printed) == 0;
}

val val_number(arena *a, slice text)
{
    decimal d;
    if (text.len == 0 || decimal_read(text, &d) != text.len) {
        slice shown = text.len ? utf8_prefix(text, 40) : slice_of("");
        return node_refuse(a, "invalid", "\"%.*s\" is not a number", (int)shown.len, shown.data);
    }
    bool digits_only = true;
    for (size_t i = d.negative; i < text.len && digits_only; i++)
        digits_only = text.data[i] >= '0' && text.data[i] <= '9';
    int64_t i = 0;
    if (digits_only && decimal_to_int(&d, &i) && (i != 0 || !d.negative))
        return val_int(a, i);
    double real = decimal_to_real(&d);
    /* An integer past int64 stays an integer for readers that have larger ones. */
    bool keep_text = digits_only || !survives_as(&d, real);
    return make_real(a, real, keep_text ? text : (slice){0});
}

bool val_is_number(val v)
{
    return v && (v->kind == VAL_INT || v->kind == VAL_REAL);
}

slice val_number_text(val v, number_text *room)
{
    INVARIANT(val_is_number(v));
    if (v->kind == VAL_INT)
        return decimal_print_int(NODE(int_node, v)->value, room);
    const real_node *node = NODE(real_node, v);
    return node->exact.len > 0 ? node->exact : decimal_print_real(node->value, room);
}

decimal val_decimal(val v, number_text *room)
{
    decimal d;
    decimal_read(val_number_text(v, room), &d);
    return d;
}

bool val_to_int(val v, int64_t *i)
{
    if (!val_is_number(v))
        return false;
    if (v->kind == VAL_INT) {
        *i = NODE(int_node, v)->value;
        return true;
    }
    number_text room;
    decimal d = val_decimal(v, &room);
    return decimal_to_int(&d, i);
}

int64_t val_int_or(val v, int64_t other)
{
    int64_t i = 0;
    return val_to_int(v, &i) ? i : other;
}

double val_real_or(val v, double other)
{
    if (!val_is_number(v))
        return other;
    return v->kind == VAL_INT ? (double)NODE(int_node, v)->value : NODE(real_node, v)->value;
}

static bool is_plain_real(val v)
{
    return v->kind == VAL_REAL && NODE(real_node, v)->exact.len == 0;
}

int val_compare_numbers(val a, val b)
{
    if (a->kind == VAL_INT && b->kind == VAL_INT)
        return (NODE(int_node, a)->value > NODE(int_node, b)->value) -
               (NODE(int_node, a)->value < NODE(int_node, b)->value);
    /* Rounding keeps order, so only numbers that round to one double need their digits compared. */
    double near_a = val_real_or(a, 0), near_b = val_real_or(b, 0);
    if (near_a != near_b || (is_plain_real(a) && is_plain_real(b)))
        return (near_a > near_b) - (near_a < near_b);
    number_text room_a, room_b;
    decimal exact_a = val_decimal(a, &room_a), exact_b = val_decimal(b, &room_b);
    return decimal_compare(&exact_a, &exact_b);
}
