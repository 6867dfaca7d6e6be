#include <math.h> /* For NAN and INFINITY alone: nothing is linked. */
#include <stddef.h>
#include <stdint.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Missing values are NaN, so compile this without -ffast-math or -ffinite-math-only."
#endif

/* One cell of a row. A column reads one of the two, and NAN or NULL is a missing value. */
typedef struct {
    double number;    /* A date is days from 1970-01-01 in UTC. A time or a duration is days. */
    const char *text; /* In UTF-8. */
} MODEL_cell;

/* A root or a child is the number of a split, or -1 - leaf. */
typedef struct {
    int32_t root, output;
} MODEL_tree_;

typedef struct {
    float threshold;
    int32_t feature, left, right, default_left;
    int32_t set_start, set_end; /* The categories that go right, if it has no threshold. */
} MODEL_split_;

static inline double MODEL_exp_(double x) {
    double rest, sum = 1, base;
    int twos, term;
    if (x != x) return x;
    x = x < -700 ? -700 : x > 700 ? 700 : x;
    twos = (int)(x / 0.6931471805599453);
    rest = x - twos * 0.6931471805599453;
    for (term = 18; term > 0; term--) sum = 1 + sum * rest / term;
    base = twos < 0 ? 0.5 : 2;
    for (twos = twos < 0 ? -twos : twos; twos > 0; twos /= 2, base *= twos ? base : 1) {
        if (twos % 2) sum *= base;
    }
    return sum;
}

static inline double MODEL_log_(double x) {
    double z, sum = 0;
    int twos = 0, term;
    if (!(x > 0 && x < INFINITY)) return NAN;
    for (; x > 1.5; x /= 2) twos++;
    for (; x < 0.75; x *= 2) twos--;
    z = (x - 1) / (x + 1);
    for (term = 23; term > 0; term -= 2) sum = sum * z * z + 1.0 / term;
    return twos * 0.6931471805599453 + 2 * z * sum;
}

/* Codes are in the order of their keys, which ascend. */
static inline double MODEL_text_code_(const char *text, const char *const *keys,
                                      const double *codes, int32_t count, double unseen) {
    int32_t low = 0, high = count;
    if (!text) return NAN;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        const char *a = keys[middle], *b = text;
        for (; *a && *a == *b; a++) b++;
        if (*a == *b) return codes[middle];
        if ((unsigned char)*a < (unsigned char)*b) low = middle + 1;
        else high = middle;
    }
    return unseen;
}

static inline double MODEL_number_code_(double number, const double *keys, const double *codes,
                                        int32_t count, double unseen) {
    int32_t low = 0, high = count;
    if (number != number) return NAN;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (keys[middle] == number) return codes[middle];
        if (keys[middle] < number) low = middle + 1;
        else high = middle;
    }
    return unseen;
}

static inline int MODEL_goes_left_(const MODEL_split_ *split, const int32_t *sets, double value) {
    int32_t low = split->set_start, high = split->set_end;
    if (value != value) return split->default_left;
    if (low == high) return value < split->threshold;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (sets[middle] == value) return 0;
        if (sets[middle] < value) low = middle + 1;
        else high = middle;
    }
    return 1;
}

/* Each sum is rounded to float, as it was in training. */
static inline void MODEL_forest_(const MODEL_tree_ *trees, int32_t count, const MODEL_split_ *splits,
                                 const int32_t *sets, const float *leaves, int32_t width,
                                 const double *features, double *margins) {
    int32_t tree, lane;
    for (tree = 0; tree < count; tree++) {
        double *own = margins + trees[tree].output;
        int32_t node = trees[tree].root;
        while (node >= 0) {
            const MODEL_split_ *split = splits + node;
            node = MODEL_goes_left_(split, sets, features[split->feature]) ? split->left : split->right;
        }
        for (lane = 0; lane < width; lane++) {
            own[lane] = (float)((float)own[lane] + leaves[(ptrdiff_t)(-1 - node) * width + lane]);
        }
    }
}

/* Each result has its bias and then its weights. */
static inline void MODEL_affine_(const double *weights, const double *x, int32_t count,
                                 double *results, int32_t result_count) {
    int32_t result, at;
    for (result = 0; result < result_count; result++) {
        double sum = *weights++;
        for (at = 0; at < count; at++) sum += *weights++ * x[at];
        results[result] = sum;
    }
}
