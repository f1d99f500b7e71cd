#include "kernels/elastic/contact/contact.hpp"

#include "kernels/elastic/counter.hpp"

namespace weft::elastic {
namespace {

constexpr int rebuild_interval = 16;
/// Gap thresholds relative to the activation distance. The barrier stiffness doubles when a gap shrinks below
/// the first, and halves when the gap exceeds the second.
constexpr double stiffening_gap_ratio = 0.05;
constexpr double softening_gap_ratio = 0.6;
constexpr float max_stiffness_scale = 1 << 30;
/// Approximate bytes per entry for each of the `Capacities`, including the auxiliary arrays.
constexpr std::array bytes_per_entry{44.0, 350.0, 450.0};

void mark_vertices(const Var<BarrierPair>& barrier_pair, const Array<bool>& is_marked) {
    for (int k = 0; k < 4; ++k) {
        is_marked[barrier_pair.pair.vertices[k]] = true;
    }
}

void store_linearization(const Linearization& linearization, const Int& output_index,
                         const Array<ContactTerm>& contact_terms, const Array<vec3d>& corner_gradients) {
    contact_terms[output_index] = linearization.term;
    for (int k = 0; k < 4; ++k) {
        corner_gradients[4 * output_index + k] = linearization.corner_gradients.at(k);
    }
}

const Kernel check_rebuild_kernel{"contact_check_rebuild(step_count, should_rebuild)",
                                  [](Array<const int> step_count, Array<bool> should_rebuild) {
    should_rebuild[0] = step_count[0] % rebuild_interval == 0;
}};

const Kernel mark_compressed_kernel{"barrier_mark_compressed(pair_count, barrier_pairs, previous_iterate, x, "
                                    "obstacles, stiffness_scales, is_marked, is_any_marked)",
                                    [](Array<const int> pair_count, Array<const BarrierPair> barrier_pairs,
                                       Array<const vec3d> previous_iterate, Array<const vec3d> x,
                                       Array<const Obstacle> obstacles, Array<const float> stiffness_scales,
                                       Array<bool> is_marked, Array<bool> is_any_marked) {
    const auto get_gap_ratio = [&](const Array<const vec3d>& positions) {
        return Barrier(barrier_pairs[tid()], positions, obstacles, stiffness_scales).get_relative_gap();
    };
    WEFT_IF (tid() < pair_count[0] && get_gap_ratio(x) < stiffening_gap_ratio &&
             get_gap_ratio(x) < 0.99 * get_gap_ratio(previous_iterate)) {
        mark_vertices(barrier_pairs[tid()], is_marked);
        is_any_marked[0] = true;
    }
}};

const Kernel mark_loaded_kernel{
    "barrier_mark_loaded(pair_count, barrier_pairs, x, obstacles, stiffness_scales, is_marked)",
    [](Array<const int> pair_count, Array<const BarrierPair> barrier_pairs, Array<const vec3d> x,
       Array<const Obstacle> obstacles, Array<const float> stiffness_scales, Array<bool> is_marked) {
    WEFT_IF (tid() < pair_count[0] &&
             Barrier(barrier_pairs[tid()], x, obstacles, stiffness_scales).get_relative_gap() <
                 softening_gap_ratio) {
        mark_vertices(barrier_pairs[tid()], is_marked);
    }
}};

const Kernel scale_stiffness_kernel{
    "barrier_scale_stiffness(is_marked, marked_factor, unmarked_factor, stiffness_scales)",
    [](Array<const bool> is_marked, Float marked_factor, Float unmarked_factor,
       Array<float> stiffness_scales) {
    stiffness_scales[tid()] =
        clamp(stiffness_scales[tid()] * select(is_marked[tid()], marked_factor, unmarked_factor), 1,
              max_stiffness_scale);
}};

/// The first step has no friction: the initial barrier forces are not in equilibrium, and may be far too
/// large.
const Kernel update_contacts_kernel{
    "friction_update_contacts(step_count, pair_count, barrier_pairs, x, obstacles, stiffness_scales, "
    "friction, friction_contacts, has_friction)",
    [](Array<const int> step_count, Array<const int> pair_count, Array<const BarrierPair> barrier_pairs,
       Array<const vec3d> x, Array<const Obstacle> obstacles, Array<const float> stiffness_scales,
       Double friction, Array<FrictionContact> friction_contacts, Array<bool> has_friction) {
    has_friction[tid()] = false;
    WEFT_IF ((step_count[0] > 1) & (tid() < pair_count[0])) {
        const Barrier barrier(barrier_pairs[tid()], x, obstacles, stiffness_scales);
        const Var<FrictionContact> friction_contact = barrier.make_friction_contact(friction);
        friction_contacts[tid()] = friction_contact;
        has_friction[tid()] = barrier.is_active() & (friction_contact.max_force > 0);
    }
}};

const Kernel compute_energy_kernel{
    "barrier_compute_energy(pair_count, barrier_pairs, obstacles, stiffness_scales, friction_contact_count, "
    "friction_contacts, x, previous_positions, slip_threshold, energies)",
    [](Array<const int> pair_count, Array<const BarrierPair> barrier_pairs, Array<const Obstacle> obstacles,
       Array<const float> stiffness_scales, Array<const int> friction_contact_count,
       Array<const FrictionContact> friction_contacts, Array<const vec3d> x,
       Array<const vec3d> previous_positions, Double slip_threshold, Array<double> energies) {
    Double energy = 0;
    WEFT_IF (tid() < pair_count[0]) {
        const Barrier barrier(barrier_pairs[tid()], x, obstacles, stiffness_scales);
        energy = select(barrier.is_active(), barrier.compute_energy(), 0);
    }
    WEFT_IF (tid() < friction_contact_count[0]) {
        energy += Friction(friction_contacts[tid()], x, previous_positions, slip_threshold).compute_energy();
    }
    energies[tid()] = energy;
}};

/// Counts the contact terms. The first half of `requested_counts` is for the barrier pairs, and the second
/// half for the friction contacts.
const Kernel count_terms_kernel{"barrier_count_terms(pair_count, barrier_pairs, obstacles, stiffness_scales, "
                                "friction_contact_count, x, requested_counts)",
                                [](Array<const int> pair_count, Array<const BarrierPair> barrier_pairs,
                                   Array<const Obstacle> obstacles, Array<const float> stiffness_scales,
                                   Array<const int> friction_contact_count, Array<const vec3d> x,
                                   Array<int> requested_counts) {
    Int term_count = 0;
    WEFT_IF (tid() < pair_count[0]) {
        const Barrier barrier(barrier_pairs[tid()], x, obstacles, stiffness_scales);
        term_count = select(barrier.is_active(), 1 + Int(barrier.is_mollified()), 0);
    }
    requested_counts[tid()] = term_count;
    requested_counts[barrier_pairs.size() + tid()] = Int(tid() < friction_contact_count[0]);
}};

const Kernel write_terms_kernel{
    "barrier_write_terms(requested_counts, output_offsets, barrier_pairs, obstacles, stiffness_scales, "
    "friction_contacts, x, previous_positions, slip_threshold, contact_terms, corner_gradients)",
    [](Array<const int> requested_counts, Array<const int> output_offsets,
       Array<const BarrierPair> barrier_pairs, Array<const Obstacle> obstacles,
       Array<const float> stiffness_scales, Array<FrictionContact> friction_contacts, Array<const vec3d> x,
       Array<const vec3d> previous_positions, Double slip_threshold, Array<ContactTerm> contact_terms,
       Array<vec3d> corner_gradients) {
    WEFT_IF (requested_counts[tid()] > 0) {
        const Barrier barrier(barrier_pairs[tid()], x, obstacles, stiffness_scales);
        store_linearization(barrier.linearize_distance_term(), output_offsets[tid()], contact_terms,
                            corner_gradients);
        WEFT_IF (requested_counts[tid()] > 1) {
            store_linearization(barrier.linearize_mollifier_term(), output_offsets[tid()] + 1, contact_terms,
                                corner_gradients);
        }
    }
    WEFT_IF (requested_counts[barrier_pairs.size() + tid()] > 0) {
        const auto [friction_contact, linearization] =
            Friction(friction_contacts[tid()], x, previous_positions, slip_threshold).linearize();
        friction_contacts[tid()] = friction_contact;
        store_linearization(linearization, output_offsets[barrier_pairs.size() + tid()], contact_terms,
                            corner_gradients);
    }
}};

} // namespace

Contact::Buffers::Buffers(const DeviceArray<double>& inertia, std::int64_t pair_capacity,
                          std::int64_t term_capacity)
    : slots(inertia.device(), 2 * pair_capacity, term_capacity),
      contact_terms(inertia, slots.allocated_count, term_capacity), energies(inertia.device(), pair_capacity),
      uncompacted_friction_contacts(inertia.device(), pair_capacity),
      friction_contacts(inertia.device(), pair_capacity), has_friction(inertia.device(), pair_capacity),
      friction_contact_count(inertia.device(), 1) {}

Contact::Contact(const Model& model, const Settings& settings, const Elements& elements,
                 const DeviceArray<double>& inertia, Positions previous_positions)
    : has_overflowed(inertia.device(), 1), has_stiffness_changed(inertia.device(), 1),
      friction_(settings.friction), slip_threshold_(settings.contact_distance * settings.time_step),
      inertia_(inertia), previous_positions_(std::move(previous_positions)), broad_phase_(model, inertia),
      narrow_phase_(model, settings, inertia), intersections_(model, elements, inertia),
      buffers_(inertia, 1, 1), stiffness_scales_(inertia.device(), inertia.size()),
      saved_stiffness_scales_(inertia.device(), inertia.size()), is_marked_(inertia.device(), inertia.size()),
      should_rebuild_(inertia.device(), 1), step_count_(inertia.device(), 1) {}

Contact::Capacities Contact::get_initial_capacities() const {
    const std::int64_t query_count = broad_phase_.get_query_count();
    return {8 * query_count, (query_count / 4) + 256, (query_count / 16) + 256};
}

void Contact::reserve(const Capacities& capacities) {
    const auto [candidate_capacity, pair_capacity, term_capacity] = capacities;
    inertia_.device().require_memory(
        std::inner_product(capacities.begin(), capacities.end(), bytes_per_entry.begin(), 0.0),
        "the contacts");
    broad_phase_.reserve(candidate_capacity);
    narrow_phase_.reserve(candidate_capacity, pair_capacity);
    buffers_ = Buffers(inertia_, pair_capacity, term_capacity);
    fill(has_overflowed, false);
}

void Contact::reset(const Positions& start) {
    reserve(get_initial_capacities());
    fill(step_count_, 0);
    fill(stiffness_scales_, 1);
    intersections_.check_start(broad_phase_, narrow_phase_, start);
}

void Contact::grow_buffers() {
    Capacities capacities{};
    std::ranges::transform(get_allocators(), capacities.begin(), [](const SlotAllocator& slots) {
        const std::int64_t required_count = slots.take_peak_count();
        return required_count > slots.capacity ? 2 * required_count : slots.capacity;
    });
    copy(saved_stiffness_scales_, stiffness_scales_);
    increment_counter(step_count_, -1);
    reserve(capacities);
}

bool Contact::shrink_buffers() {
    bool should_shrink = false;
    Capacities capacities{};
    std::ranges::transform(get_allocators(), get_initial_capacities(), capacities.begin(),
                           [&](const SlotAllocator& slots, std::int64_t min_capacity) {
        const std::int64_t target_capacity = std::max(2 * slots.take_peak_count(), min_capacity);
        should_shrink |= 3 * target_capacity < slots.capacity;
        return std::min(target_capacity, slots.capacity);
    });
    if (should_shrink) {
        reserve(capacities);
    }
    return should_shrink;
}

void Contact::begin_step(const Positions& x) const {
    copy(stiffness_scales_, saved_stiffness_scales_);
    increment_counter(step_count_);
    launch(check_rebuild_kernel, 1, step_count_, should_rebuild_);
    x.device().when(should_rebuild_, [&] { broad_phase_.rebuild(x); });
    intersections_.resume_self_contact(broad_phase_, x);
}

void Contact::compute_max_step(const Positions& x, const Positions& displacement, double min_gap_ratio,
                               const DeviceArray<double>& max_step) const {
    broad_phase_.update(x, displacement, has_overflowed);
    narrow_phase_.compute_max_step(broad_phase_, x, displacement, min_gap_ratio, max_step, has_overflowed);
}

void Contact::update_friction(const Positions& x) const {
    const Buffers& buffers = buffers_;
    if (friction_ > 0) {
        launch(update_contacts_kernel, narrow_phase_.barrier_pairs.size(), step_count_,
               narrow_phase_.slots.allocated_count, narrow_phase_.barrier_pairs, x, narrow_phase_.obstacles,
               stiffness_scales_, friction_, buffers.uncompacted_friction_contacts, buffers.has_friction);
        compact(buffers.uncompacted_friction_contacts, buffers.has_friction, buffers.friction_contacts,
                buffers.friction_contact_count);
    }
}

void Contact::increase_stiffness(const Positions& previous_iterate, const Positions& x) const {
    fill(is_marked_, false);
    fill(has_stiffness_changed, false);
    launch(mark_compressed_kernel, narrow_phase_.barrier_pairs.size(), narrow_phase_.slots.allocated_count,
           narrow_phase_.barrier_pairs, previous_iterate, x, narrow_phase_.obstacles, stiffness_scales_,
           is_marked_, has_stiffness_changed);
    launch(scale_stiffness_kernel, x.size(), is_marked_, 2, 1, stiffness_scales_);
}

void Contact::decrease_stiffness(const Positions& x) const {
    fill(is_marked_, false);
    launch(mark_loaded_kernel, narrow_phase_.barrier_pairs.size(), narrow_phase_.slots.allocated_count,
           narrow_phase_.barrier_pairs, x, narrow_phase_.obstacles, stiffness_scales_, is_marked_);
    launch(scale_stiffness_kernel, x.size(), is_marked_, 1, 0.5, stiffness_scales_);
}

void Contact::compute_energy(const Positions& x, const DeviceArray<double>& total) const {
    const Buffers& buffers = buffers_;
    launch(compute_energy_kernel, narrow_phase_.barrier_pairs.size(), narrow_phase_.slots.allocated_count,
           narrow_phase_.barrier_pairs, narrow_phase_.obstacles, stiffness_scales_,
           buffers.friction_contact_count, buffers.friction_contacts, x, previous_positions_, slip_threshold_,
           buffers.energies);
    array_sum(buffers.energies, total);
}

void Contact::linearize(const Positions& x) const {
    const Buffers& buffers = buffers_;
    launch(count_terms_kernel, narrow_phase_.barrier_pairs.size(), narrow_phase_.slots.allocated_count,
           narrow_phase_.barrier_pairs, narrow_phase_.obstacles, stiffness_scales_,
           buffers.friction_contact_count, x, buffers.slots.requested_counts);
    buffers.slots.allocate(has_overflowed);
    x.device().when(buffers.contact_terms.term_count, [&] {
        launch(write_terms_kernel, narrow_phase_.barrier_pairs.size(), buffers.slots.requested_counts,
               buffers.slots.offsets, narrow_phase_.barrier_pairs, narrow_phase_.obstacles, stiffness_scales_,
               buffers.friction_contacts, x, previous_positions_, slip_threshold_,
               buffers.contact_terms.terms, buffers.contact_terms.corner_gradients);
    });
    buffers.contact_terms.sort_by_vertex();
}

int Contact::count_active_pairs() const {
    const std::vector<int> term_counts =
        buffers_.slots.requested_counts.read(0, narrow_phase_.slots.allocated_count.read()[0]);
    return static_cast<int>(std::ssize(term_counts) - std::ranges::count(term_counts, 0));
}

} // namespace weft::elastic
