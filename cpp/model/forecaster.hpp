// Runs a plant's dynamics through given actions: as an extended Kalman filter while there are readings, and
// freely after them. It can carry along the state's covariance, and its slopes in the weights of a trend.
#pragma once

#include <vector>

#include "model/dynamics.hpp"

namespace contend {

class Forecaster {
  public:
    // All matrices are row-major. Tangents and coordinates are those of the encoder.
    struct Settings {
        std::vector<double> spreads;        // along each axis of a tangent
        std::vector<double> prior;          // the covariance of a start's tangent
        std::vector<double> process_noise;  // the variance of each coordinate's change,
        std::vector<double> sensor_noise;   // and of its reading
        // Where the change was learned: for each wall, the range of a combination of the inputs. Beyond
        // them it goes on in a straight line.
        std::vector<Interval> walls;
        std::vector<double> normals;       // the combinations: walls by inputs
        std::vector<double> pushes;        // how the inputs move to lower one by 1: walls by inputs
        std::vector<double> outer_slopes;  // coordinates by inputs
    };

    Forecaster(Dynamics dynamics, Settings settings);

    [[nodiscard]] const Encoder& encoder() const { return dynamics_.encoder(); }

    class Run {
      public:
        // `probe` has the terms to take slopes in, as if each were added to the change with a small weight.
        Run(const Forecaster& forecaster, const Trend* probe, Workspace& work);

        void start(const double* state);
        void step(const double* action, bool with_covariance);
        void read(const double* features);
        void take_held(const double* features);

        [[nodiscard]] const double* state() const { return state_.data(); }
        [[nodiscard]] const double* slopes() const { return slopes_.data(); }  // a tangent's axes by terms
        [[nodiscard]] double variance(int coordinate) const;                   // of the next reading

      private:
        [[nodiscard]] Vector confined(const double* inputs) const;
        void expect(const double* inputs, double* change) const;
        void linearise(const double* inputs, const double* change, bool with_covariance);
        void carry(std::vector<double>& tangents, std::size_t width);
        void carry_covariance();
        void saturate();

        const Dynamics* dynamics_;
        const Encoder* encoder_;
        const Settings* settings_;
        const Trend* probe_;
        Workspace* work_;
        std::size_t coordinates_;
        std::size_t axes_;
        std::size_t terms_;
        std::size_t past_actions_;  // the first axis of each part
        std::size_t past_changes_;
        Vector state_{};
        std::array<bool, max_inputs> is_saturated_{};
        std::vector<double> jacobian_;  // of the change: coordinates by axes
        std::vector<double> covariance_;
        std::vector<double> slopes_;
        std::vector<double> changes_;  // that `carry` adds: coordinates by columns
    };

  private:
    Dynamics dynamics_;
    Settings settings_;
};

}  // namespace contend
