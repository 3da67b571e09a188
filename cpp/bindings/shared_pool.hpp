// A pool that Python threads share: any number of readers, or one writer, who keeps it across lifecycle
// events. The GIL guards the bookkeeping, so an uncontended turn costs a few plain increments.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <list>
#include <stdexcept>
#include <thread>
#include <utility>

#include "bindings/gil.hpp"
#include "pool/pool.hpp"

namespace contend::bindings {

class SharedPool {
  public:
    explicit SharedPool(Pool pool) : pool_(std::move(pool)) {}

    // Access for as long as it lives. Create and destroy it with the GIL held.
    template <bool writes>
    class Turn {
      public:
        explicit Turn(SharedPool& shared)
            : shared_(shared.inherited()), nested_(shared.writer_ == std::this_thread::get_id()) {
            if (nested_) return;
            if (!shared.waiting_.empty() || !is_free()) wait();
            if constexpr (writes) {
                shared.writer_ = std::this_thread::get_id();
            } else {
                ++shared.readers_;
            }
        }

        ~Turn() {
            if (nested_) return;
            if constexpr (writes) {
                shared_.writer_ = {};
            } else if (generation_ == forks) {
                --shared_.readers_;
            }
        }

        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;

        std::conditional_t<writes, Pool, const Pool>* operator->() const { return &shared_.pool_; }
        std::conditional_t<writes, Pool, const Pool>& operator*() const { return shared_.pool_; }

      private:
        [[nodiscard]] bool is_free() const {
            return shared_.writer_ == std::thread::id() && (!writes || shared_.readers_ == 0);
        }

        // First come, first served: nobody starves. Ctrl-C gives up the place.
        void wait() {
            auto& waiting = shared_.waiting_;
            const auto place = waiting.insert(waiting.end(), std::this_thread::get_id());
            bool interrupted = false;
            while (!interrupted && (waiting.front() != *place || !is_free())) {
                {
                    const WithoutGil released;
                    std::this_thread::sleep_for(std::chrono::microseconds(50));
                }
                interrupted = PyErr_CheckSignals() != 0;
            }
            waiting.erase(place);
            if (interrupted) throw pybind11::error_already_set();
        }

        SharedPool& shared_;
        bool nested_;
        int generation_ = forks;
    };

    Turn<false> read() { return Turn<false>(*this); }
    Turn<true> write() { return Turn<true>(*this); }

    // To be called in every forked child.
    static void note_fork() {
        ++forks;
        survivor = std::this_thread::get_id();
    }

  private:
    // A forked child has only the thread that forked. The others will never end their turns.
    SharedPool& inherited() {
        if (generation_ == forks) return *this;
        if (writer_ != std::thread::id() && writer_ != survivor) {
            throw std::runtime_error(
                "this process was forked while another thread was changing the model: "
                "fork between calls, or start processes with 'spawn'");
        }
        waiting_.remove_if([](std::thread::id waiter) { return waiter != survivor; });
        readers_ = 0;
        generation_ = forks;
        return *this;
    }

    static inline int forks = 0;
    static inline std::thread::id survivor;

    Pool pool_;
    int generation_ = forks;
    std::list<std::thread::id> waiting_;
    int readers_ = 0;
    std::thread::id writer_;
};

}  // namespace contend::bindings
