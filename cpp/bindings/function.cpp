#include "model/function.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/shared_pool.hpp"
#include "model/stepwise.hpp"

namespace contend::bindings {

namespace {

using namespace py::literals;

// Structs, from tuples of their fields.
template <class Struct, class Tuple>
std::vector<Struct> structs(const std::vector<Tuple>& tuples) {
    std::vector<Struct> results;
    results.reserve(tuples.size());
    for (const Tuple& tuple : tuples)
        results.push_back(std::apply([](auto... fields) { return Struct{fields...}; }, tuple));
    return results;
}

Trend create_trend(int outputs, py::handle centre, const std::vector<std::pair<int, double>>& hinges,
                   const std::vector<std::pair<int, int>>& products,
                   const std::vector<std::tuple<int, int, int, double>>& terms) {
    return {outputs, flat(centre), structs<Trend::Hinge>(hinges), structs<Trend::Product>(products),
            structs<Trend::Term>(terms)};
}

Function create_function(const std::vector<std::pair<int, int>>& inputs, const Trend& trend,
                         SharedPool* residual, const std::vector<int>& corrected, py::handle noise) {
    return {structs<Function::Input>(inputs), trend,
            residual == nullptr ? std::nullopt : std::optional(*residual->read()), corrected, flat(noise)};
}

py::tuple predict(const Function& function, const Doubles& source) {
    require_between("the number of axes", source.ndim(), 1, 2);
    const py::ssize_t width = source.shape(source.ndim() - 1);
    const Table rows(source, "rows", width);
    const int outputs = function.outputs();
    function.require_shape(static_cast<int>(width), outputs);
    Doubles means = rows.results({outputs});
    Doubles variances = rows.results({outputs});
    for_rows(rows.rows(), [&, mean = means.mutable_data(), variance = variances.mutable_data(),
                           &work = scratch()](py::ssize_t row) {
        function.predict(rows[row], work, mean + (row * outputs), variance + (row * outputs));
    });
    return py::make_tuple(means, variances);
}

Doubles select(const Doubles& gram, const Doubles& moments, double total, const Doubles& prices, double floor,
               int most_terms, const std::vector<int>& start) {
    const auto span = [](const Doubles& array) { return std::span(array.data(), array.size()); };
    require_size("the Gram matrix", gram.size(), moments.size() * moments.size());
    require_size("the prices", prices.size(), moments.size());
    require_all_between("a term", start, 0, static_cast<double>(moments.size() - 1));
    const Regression regression{.gram = span(gram),
                                .moments = span(moments),
                                .total = total,
                                .prices = span(prices),
                                .floor = floor,
                                .most_terms = most_terms};
    const std::vector<double> weights = select_terms(regression, start);
    return Doubles(std::ssize(weights), weights.data());
}

}  // namespace

void bind_function(py::module_& module) {
    py::class_<Trend>(module, "Trend")
        .def(py::init(&create_trend), "outputs"_a, "centre"_a, "hinges"_a, "products"_a, "terms"_a);
    py::class_<Function>(module, "Function")
        .def(py::init(&create_function), "inputs"_a, "trend"_a, "residual"_a, "corrected"_a, "noise"_a)
        .def("predict", predict);
    module.def("select_terms", select, "gram"_a, "moments"_a, "total"_a, "prices"_a, "floor"_a,
               "most_terms"_a, "start"_a);
}

}  // namespace contend::bindings
