/* The evaluator. It reads the sizes and tables above; the compiler drops each part whose size is 0.
 * An empty table holds one 0, since C has no empty arrays. */

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "compile without -ffast-math, or add -fno-finite-math-only: it would remove the check for NaN"
#endif

enum {
    RIG_FEATURES = RIG_PLAIN + 2 * RIG_ANGLES + RIG_INDICATORS,
    RIG_COORDINATES = RIG_LINES + RIG_CIRCLES,
    RIG_CHANGES = RIG_FEATURES + RIG_PASTACTIONS * RIG_CODES, /* where the past changes begin */
    RIG_INPUTS = RIG_CHANGES + RIG_PASTCHANGES * RIG_COORDINATES,
    RIG_TANGENT = RIG_INPUTS - RIG_CIRCLES
};

typedef struct {
    float applied[RIG_FACTORS]; /* the last action, from which the rate limit counts */
    float inputs[RIG_INPUTS];   /* the features, past actions and past changes, from the latest back */
    float memory[RIG_FACTORS];  /* the law's integral */
    int started;
} rig_state;

/* In this order, NaN becomes a number too. */
static inline float rig_clamp(float value, float low, float high) {
    return value > high ? high : value > low ? value : low;
}

static inline float rig_dot(const float* row, const float* vector, int size) {
    float sum = 0.0f;
    for (int i = 0; i < size; ++i) sum += row[i] * vector[i];
    return sum;
}

static inline float rig_affine(const float* row, const float* vector, int size) {
    return row[0] + rig_dot(row + 1, vector, size);
}

/* The cosine and sine, by their series: cosf and sinf would take more flash than a whole linear law. */
static inline void rig_turn(float angle, float* point) {
    const float turns = angle * 0.15915494f, x = (turns - rintf(turns)) * 6.2831853f;
    point[0] = point[1] = 1.0f;
    for (int n = 16; n > 0; n -= 2) {
        point[0] = 1.0f - point[0] * x * x / (float)(n * (n - 1));
        point[1] = 1.0f - point[1] * x * x / (float)(n * (n + 1));
    }
    point[1] *= x;
}

/* An angle becomes its cosine and sine, and a category indicators. Returns 0 for a bad observation. */
static inline int rig_encode(const float* observation, float* features) {
    const int* column = rig_columns;
    int known = 0;
    for (int i = 0; i < RIG_OBSERVATIONS; ++i) {
        if (!(fabsf(observation[i]) <= 1e30f)) return 0;
    }
    for (int i = 0; i < RIG_PLAIN; ++i) *features++ = observation[*column++];
    for (int i = 0; i < RIG_ANGLES; ++i, features += 2) rig_turn(observation[*column++], features);
    for (int i = 0; i < RIG_INDICATORS; ++i) {
        const int is_it = fabsf(observation[*column++] - rig_values[i]) <= 0.0f;
        *features++ = is_it ? 1.0f : 0.0f;
        known += is_it;
    }
    return known == RIG_CATEGORICAL;
}

/* How far each line has moved, and each circle has turned. */
static inline void rig_change(const float* from, const float* to, float* change) {
    for (int i = 0; i < RIG_LINES; ++i) *change++ = to[rig_lines[i]] - from[rig_lines[i]];
    for (int i = 0; i < RIG_CIRCLES; ++i) {
        const int x = rig_circles[2 * i], y = rig_circles[2 * i + 1];
        const float* shape = rig_shapes + 3 * i; /* the centre, and x's radius over y's */
        const float x0 = from[x] - shape[0], y0 = (from[y] - shape[1]) * shape[2];
        const float x1 = to[x] - shape[0], y1 = (to[y] - shape[1]) * shape[2];
        *change++ = atan2f(y1 * x0 - x1 * y0, x1 * x0 + y1 * y0);
    }
}

/* Makes room at the front of a queue of `length` entries. */
static inline void rig_shift(float* queue, int length, int width) {
    for (int i = length * width - 1; i >= width; --i) queue[i] = queue[i - width];
}

static inline void rig_record(const float* action, float* inputs) {
    float* code = inputs + RIG_FEATURES;
    if (RIG_PASTACTIONS == 0) return;
    rig_shift(code, RIG_PASTACTIONS, RIG_CODES);
    for (int f = 0; f < RIG_FACTORS; ++f) {
        if (!rig_categories[f]) *code++ = action[f];
        for (int c = 1; c < rig_categories[f]; ++c) *code++ = (int)action[f] == c ? 1.0f : 0.0f;
    }
}

static inline void rig_advance(rig_state* state, const float* features) {
    if (state->started && RIG_PASTCHANGES > 0) {
        rig_shift(state->inputs + RIG_CHANGES, RIG_PASTCHANGES, RIG_COORDINATES);
        rig_change(state->inputs, features, state->inputs + RIG_CHANGES);
    }
    rig_record(state->applied, state->inputs);
    for (int i = 0; i < RIG_FEATURES; ++i) state->inputs[i] = features[i];
}

/* The way from the law's anchor to the inputs. Returns whether that stays within the law's region. */
static inline int rig_locate(const float* inputs, float* tangent) {
    float distance = 0.0f;
    rig_change(rig_anchor, inputs, tangent);
    for (int i = RIG_COORDINATES; i < RIG_TANGENT; ++i) {
        const int other = rig_others[i - RIG_COORDINATES];
        tangent[i] = inputs[other] - rig_anchor[other];
    }
    for (int i = 0; RIG_REGION > 0 && i < RIG_TANGENT; ++i) {
        const float scaled = rig_dot(rig_region + i * RIG_TANGENT, tangent, RIG_TANGENT);
        distance += scaled * scaled;
    }
    return distance <= 1.0f;
}

/* A bell that is Gaussian near its centre and needs no exp. A gate is a height, then (centre, sharpness)s. */
static inline float rig_relevance(const float* gate, const float* point, int size) {
    const float height = *gate++;
    float distance = 1.0f;
    for (int i = 0; i < size; ++i, gate += 2) {
        const float scaled = (point[i] - gate[0]) * gate[1];
        distance += scaled * scaled;
    }
    distance = distance < 300.0f ? distance : 300.0f;
    distance *= distance;
    distance *= distance;
    return height / (distance * distance);
}

/* Blends the competitors' linear laws by relevance. Adds to a number; picks the best scored category. */
static inline void rig_compete(const float* inputs, float* action) {
    float point[RIG_INPUTS], sums[RIG_SCORES] = {0.0f}, total = 0.0f;
    const float *law = rig_laws, *score = sums;
    for (int i = 0; i < RIG_INPUTS; ++i) {
        const float* frame = rig_frame + 4 * i; /* low, high, mean and 1 / deviation */
        point[i] = (rig_clamp(inputs[i], frame[0], frame[1]) - frame[2]) * frame[3];
    }
    for (int k = 0; k < RIG_COMPETITORS; ++k) {
        const float weight = rig_relevance(rig_gates + k * (1 + 2 * RIG_INPUTS), point, RIG_INPUTS);
        total += weight;
        for (int j = 0; j < RIG_SCORES; ++j, law += 1 + RIG_INPUTS) {
            sums[j] += weight * rig_affine(law, point, RIG_INPUTS);
        }
    }
    for (int f = 0; f < RIG_FACTORS; ++f) {
        int best = 0;
        for (int c = 1; c < rig_categories[f]; ++c) best = score[c] > score[best] ? c : best;
        action[f] = rig_categories[f] ? (float)best : action[f] + *score / total;
        score += rig_categories[f] ? rig_categories[f] : 1;
    }
}

static inline void rig_saturate(const float* previous, float* action) {
    for (int f = 0; f < RIG_FACTORS; ++f) {
        const float reached = rig_clamp(action[f], previous[f] - rig_rates[f], previous[f] + rig_rates[f]);
        action[f] = rig_clamp(reached, rig_lows[f], rig_highs[f]);
    }
}

static inline void rig_restart(const float* tangent, float* memory) {
    for (int f = 0; RIG_MEMORY > 0 && f < RIG_FACTORS; ++f) {
        memory[f] = rig_affine(rig_initial + f * (1 + RIG_TANGENT), tangent, RIG_TANGENT);
    }
}

/* `signals` is the tangent, the memory and the applied action, so saturation cannot wind the memory up. */
static inline void rig_integrate(float* signals, const float* action, float* memory) {
    const int size = RIG_TANGENT + 2 * RIG_FACTORS;
    for (int f = 0; f < RIG_FACTORS; ++f) {
        signals[RIG_TANGENT + f] = memory[f];
        signals[RIG_TANGENT + RIG_FACTORS + f] = action[f];
    }
    for (int f = 0; RIG_MEMORY > 0 && f < RIG_FACTORS; ++f) {
        const float most = 4.0f * (rig_highs[f] - rig_lows[f]); /* no lasting mark of a wild reading */
        memory[f] = rig_clamp(rig_affine(rig_update + f * (1 + size), signals, size), -most, most);
    }
}

/* The law acts within its region and the competitors outside. If it has no region, they correct it. */
static inline void rig_decide(rig_state* state, float* action) {
    float signals[RIG_TANGENT + 2 * RIG_FACTORS] = {0.0f};
    const int by_law = RIG_LAW > 0 && rig_locate(state->inputs, signals);
    if (!state->started) rig_restart(signals, state->memory);
    for (int f = 0; f < RIG_FACTORS; ++f) {
        const float* gains = rig_gains + f * (1 + RIG_TANGENT);
        action[f] = by_law ? rig_affine(gains, signals, RIG_TANGENT) + state->memory[f] : 0.0f;
    }
    if (RIG_COMPETITORS > 0 && !(by_law && RIG_REGION > 0)) {
        if (by_law) rig_saturate(state->applied, action);
        rig_compete(state->inputs, action);
    }
    rig_saturate(state->applied, action);
    if (by_law) {
        rig_integrate(signals, action, state->memory);
    } else {
        rig_restart(signals, state->memory);
    }
}

/* Call before the first step, and whenever the controller takes over again. */
static inline void rig_reset(rig_state* state) {
    for (int i = 0; i < RIG_INPUTS; ++i) state->inputs[i] = 0.0f;
    for (int lag = 0; lag < RIG_PASTACTIONS; ++lag) rig_record(rig_neutral, state->inputs);
    for (int f = 0; f < RIG_FACTORS; ++f) {
        state->applied[f] = rig_neutral[f];
        state->memory[f] = 0.0f;
    }
    state->started = 0;
}

/* One step: reads RIG_OBSERVATIONS numbers, writes RIG_ACTIONS and returns 1. A bad observation (NaN, beyond
 * 1e30, an unknown category) returns 0 and gives the safe action, as far as the rate limit allows. */
static inline int rig_act(rig_state* state, const float* observation, float* action) {
    float features[RIG_FEATURES], chosen[RIG_FACTORS];
    const int is_good = rig_encode(observation, features);
    if (is_good) {
        rig_advance(state, features);
        rig_decide(state, chosen);
        state->started = 1;
    } else {
        for (int f = 0; f < RIG_FACTORS; ++f) chosen[f] = rig_neutral[f];
        rig_saturate(state->applied, chosen);
    }
    for (int f = 0; f < RIG_FACTORS; ++f) state->applied[f] = chosen[f];
    for (int i = 0; i < RIG_ACTIONS; ++i) {
        action[i] = rig_outputs[RIG_CHOICES > 0 ? (int)chosen[0] * RIG_ACTIONS + i : i];
        if (RIG_CHOICES == 0) action[i] += chosen[i];
    }
    return is_good;
}

/* From 0 to 1: how much experience backs this observation. It is 0 for a bad one. */
static inline float rig_confidence(const float* observation) {
    float features[RIG_FEATURES], odds = 0.0f;
    if (!rig_encode(observation, features)) return 0.0f;
    for (int k = 0; k < RIG_PLACES; ++k) {
        odds += rig_relevance(rig_places + k * (1 + 2 * RIG_FEATURES), features, RIG_FEATURES);
    }
    return odds / (1.0f + odds);
}
