#include <math.h> /* For NAN and INFINITY alone, so -lm is not needed. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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
    for (term = 18; term > 0; term--) sum = 1 + sum * (rest / term);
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

/* Of a finite number, by Newton's method from a guess that halves its exponent. */
static inline double MODEL_sqrt_(double x) {
    double root;
    uint64_t bits;
    int step;
    if (x < 1e-300) return 0;
    memcpy(&bits, &x, sizeof bits);
    bits = bits / 2 + ((uint64_t)1023 << 51);
    memcpy(&root, &bits, sizeof root);
    for (step = 0; step < 4; step++) root = (root + x / root) / 2;
    return root;
}

static inline double MODEL_floor_(double x) {
    const double whole = x > -1e18 && x < 1e18 ? (double)(int64_t)x : x;
    return whole > x ? whole - 1 : whole;
}

/* The keys ascend. There is a code for each, and a last one for any other text. */
static inline double MODEL_code_(const char *const *keys, const double *codes, int32_t count,
                                 int trims, const char *text) {
    int32_t low = 0, high = count;
    size_t length;
    if (!text) return NAN;
    while (trims && *text == ' ') text++;
    length = strlen(text);
    while (trims && length && text[length - 1] == ' ') length--;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2, order = strncmp(keys[middle], text, length);
        if (order == 0 && strlen(keys[middle]) == length) return codes[middle];
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return codes[count];
}

/* A byte of a word, in lower case. Any other byte gives 0. */
static inline int MODEL_letter_(char character) {
    const int byte = (unsigned char)character;
    if (byte >= 'A' && byte <= 'Z') return byte - 'A' + 'a';
    return byte >= 128 || (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') ? byte : 0;
}

/* Sets a bit for each of the words, which ascend, that the text has. */
static inline void MODEL_find_words_(const char *const *words, int32_t count, const char *text,
                                     unsigned char *found) {
    while (text && *text) {
        int32_t low = 0, high = MODEL_letter_(*text) ? count : 0;
        while (low < high) {
            const int32_t middle = low + (high - low) / 2;
            const char *a = words[middle], *b = text;
            for (; *a && MODEL_letter_(*a) == MODEL_letter_(*b); a++) b++;
            if (!*a && !MODEL_letter_(*b)) found[middle / 8] |= (unsigned char)(1 << middle % 8);
            if (MODEL_letter_(*a) < MODEL_letter_(*b)) low = middle + 1;
            else high = middle;
        }
        while (MODEL_letter_(*text)) text++;
        if (*text) text++;
    }
}

static inline void MODEL_sum_rows_(const float *table, int32_t count, const unsigned char *chosen,
                                   double *results, int32_t width) {
    int32_t row, lane;
    for (lane = 0; lane < width; lane++) results[lane] = 0;
    for (row = 0; row < count; row++, table += width) {
        if (!(chosen[row / 8] >> row % 8 & 1)) continue;
        for (lane = 0; lane < width; lane++) results[lane] += table[lane];
    }
}

/* Which of the rows of keys, in lexicographic order, equals x. If none does, their count. */
static inline int32_t MODEL_find_(const double *keys, int32_t count, const double *x,
                                  int32_t length) {
    int32_t low = 0, high = count;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        const double *key = keys + (ptrdiff_t)middle * length;
        int32_t at = 0;
        while (at < length && key[at] == x[at]) at++;
        if (at == length) return middle;
        if (key[at] < x[at]) low = middle + 1;
        else high = middle;
    }
    return count;
}

/* There is a row of heights for each knot, and a last one for a missing value. */
static inline void MODEL_interpolate_(const double *knots, const double *heights, int32_t count,
                                      double x, double *results, int32_t width) {
    int32_t low = 0, lane;
    double share;
    while (low + 2 < count && knots[low + 1] < x) low++;
    share = (x - knots[low]) / (knots[low + 1] - knots[low]);
    share = share < 0 ? 0 : share > 1 ? 1 : share;
    for (lane = 0; lane < width; lane++) {
        const double *own = heights + low * width + lane;
        results[lane] = x != x ? heights[count * width + lane] : *own + share * (own[width] - *own);
    }
}

/* Each centre has its coordinates and then its weights. */
static inline void MODEL_kernel_(const float *centres, int32_t count, int is_smooth,
                                 const double *x, int32_t length, double *results, int32_t width) {
    int32_t centre, at;
    for (at = 0; at < width; at++) results[at] = 0;
    for (centre = 0; centre < count; centre++, centres += length + width) {
        double square = 0, distance, likeness;
        for (at = 0; at < length; at++) square += (x[at] - centres[at]) * (x[at] - centres[at]);
        distance = MODEL_sqrt_(square);
        likeness = MODEL_exp_(-distance) * (is_smooth ? 1 + distance : 1);
        for (at = 0; at < width; at++) results[at] += likeness * centres[length + at];
    }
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
