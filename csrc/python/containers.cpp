#include "python/containers.h"

#include <cmath>
#include <unordered_map>

namespace py = pybind11;

namespace llamarunner {
namespace {

bool isScalar(PyObject* value) {
  return PyUnicode_CheckExact(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
         PyBool_Check(value) || value == Py_None;
}

bool isContainer(PyObject* value) {
  return PyDict_CheckExact(value) || PyList_CheckExact(value) || PyTuple_CheckExact(value);
}

py::object checked(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// The values of a list of dicts, row by row, if all have the first one's keys and only scalars.
std::optional<py::list> cellsOf(PyObject* rows) {
  PyObject* first = PyList_GET_ITEM(rows, 0);
  if (!PyDict_CheckExact(first) || PyDict_GET_SIZE(first) == 0) return std::nullopt;
  const py::object keys = checked(PyDict_Keys(first));
  const Py_ssize_t width = PyList_GET_SIZE(keys.ptr());
  const Py_ssize_t height = PyList_GET_SIZE(rows);
  constexpr Py_ssize_t kWidest = 16;
  if (width > kWidest) return std::nullopt;
  py::list cells(width * height);
  Py_ssize_t filled = 0;
  // Allocating may have run a finalizer that shortened the list.
  for (Py_ssize_t index = 0; index < std::min(height, PyList_GET_SIZE(rows)); ++index) {
    PyObject* row = PyList_GET_ITEM(rows, index);
    if (!PyDict_CheckExact(row) || PyDict_GET_SIZE(row) != width) return std::nullopt;
    PyObject* key = nullptr;
    PyObject* cell = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(row, &at, &key, &cell) != 0; ++filled) {
      if (key != PyList_GET_ITEM(keys.ptr(), filled % width) || !isScalar(cell))
        return std::nullopt;
      PyList_SET_ITEM(cells.ptr(), filled, Py_NewRef(cell));
    }
  }
  return filled == width * height ? std::optional(cells) : std::nullopt;
}

class Copier {
 public:
  explicit Copier(const py::function& copyOther) : copyOther_(copyOther) {}

  py::list tables;

  // `value` is held by its container and by that container's copy.
  py::object copy(py::handle value, int depth) {  // NOLINT(misc-no-recursion)
    // Validation refuses anything this deep.
    constexpr int kDeepest = 100;
    if (depth > kDeepest || Py_TYPE(value.ptr()) == constantType_)
      return py::reinterpret_borrow<py::object>(value);
    // A value that occurs many times is copied once, or a few lines could take for ever.
    const bool mayRecur = value.ref_count() > 2;
    if (const auto found = mayRecur ? copies_.find(value.ptr()) : copies_.end();
        found != copies_.end()) {
      return found->second.second;
    }
    const auto original = py::reinterpret_borrow<py::object>(value);
    py::object plain = isContainer(value.ptr()) ? original : copyOther_(original);
    if (!isContainer(plain.ptr())) {
      if (plain.is(original)) constantType_ = Py_TYPE(plain.ptr());
      return plain;
    }
    const bool isDictionary = PyDict_CheckExact(plain.ptr());
    py::object result = isDictionary ? checked(PyDict_Copy(plain.ptr())) : copyList(plain);
    if (mayRecur) copies_[value.ptr()] = {original, result};
    if (isDictionary) {
      copyValues(result, depth);
    } else {
      copyItems(result, depth);
    }
    return result;
  }

 private:
  // A dict costs ten times as much to copy as its values do.
  py::object copyList(const py::object& items) {
    constexpr Py_ssize_t kFewestRows = 1024;
    if (PyList_CheckExact(items.ptr()) && PyList_GET_SIZE(items.ptr()) >= kFewestRows) {
      if (const auto cells = cellsOf(items.ptr())) {
        py::list empty;
        tables.append(py::make_tuple(empty, py::list(items[py::int_(0)]), *cells));
        return empty;
      }
    }
    return checked(PySequence_List(items.ptr()));
  }

  void copyValues(const py::object& dictionary, int depth) {  // NOLINT(misc-no-recursion)
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(dictionary.ptr(), &at, &key, &item) != 0;) {
      if (isScalar(item)) continue;
      if (PyDict_SetItem(dictionary.ptr(), key, copy(item, depth + 1).ptr()) != 0) {
        throw py::error_already_set();
      }
    }
  }

  void copyItems(const py::object& list, int depth) {  // NOLINT(misc-no-recursion)
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(list.ptr()); ++at) {
      PyObject* item = PyList_GET_ITEM(list.ptr(), at);
      if (!isScalar(item)) PyList_SetItem(list.ptr(), at, copy(item, depth + 1).release().ptr());
    }
  }

  const py::function& copyOther_;
  // The last type that needed no copy. A list may hold a million of NumPy's integers.
  const PyTypeObject* constantType_ = nullptr;
  // Each original is kept too, so that no other object takes its address.
  std::unordered_map<PyObject*, std::pair<py::object, py::object>> copies_;
};

struct JsonMeasure {
  size_t mostValues;
  size_t values = 0;
  size_t characters = 0;

  bool add(PyObject* value, size_t depthLeft) {  // NOLINT(misc-no-recursion)
    if (++values > mostValues) return false;
    if (PyUnicode_CheckExact(value)) return addText(value);
    if (PyFloat_CheckExact(value)) return std::isfinite(PyFloat_AS_DOUBLE(value));
    if (PyLong_CheckExact(value)) {
      int overflows = 0;
      PyLong_AsLongLongAndOverflow(value, &overflows);
      return overflows == 0;
    }
    if (depthLeft > 0 && PyList_CheckExact(value)) {
      for (Py_ssize_t at = 0; at < PyList_GET_SIZE(value); ++at) {
        if (!add(PyList_GET_ITEM(value, at), depthLeft - 1)) return false;
      }
      return true;
    }
    if (depthLeft > 0 && PyDict_CheckExact(value)) {
      PyObject* key = nullptr;
      PyObject* item = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item) != 0;) {
        if (!PyUnicode_CheckExact(key) || !add(key, 0) || !add(item, depthLeft - 1)) return false;
      }
      return true;
    }
    return isScalar(value);
  }

  bool addText(PyObject* text) {
    characters += PyUnicode_GET_LENGTH(text);
    if (PyUnicode_KIND(text) == PyUnicode_1BYTE_KIND || PyUnicode_AsUTF8(text)) return true;
    PyErr_Clear();
    return false;
  }
};

}  // namespace

std::pair<py::object, py::list> copyContainers(const py::object& value,
                                               const py::function& copyOther) {
  Copier copier(copyOther);
  py::object copy = copier.copy(value, 0);
  return {std::move(copy), copier.tables};
}

std::optional<std::pair<size_t, size_t>> measurePlainJson(const py::object& value, size_t deepest,
                                                          size_t mostValues) {
  JsonMeasure measure{mostValues};
  if (!measure.add(value.ptr(), deepest)) return std::nullopt;
  return std::pair(measure.values, measure.characters);
}

}  // namespace llamarunner
