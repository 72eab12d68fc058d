// Runs a model of one float32 input from several goroutines, and prints the first results of each.
//
//	go run . MODEL
package main

/*
#cgo pkg-config: scull
#include <scull/scull.h>
#include <stdlib.h>

// cgo lets Go's memory be an argument, but not a field of one. So the fields are set on this side.
static scull_status run(const scull_model* model, scull_tensor input, float* values, size_t count, scull_tensor* output,
                        scull_results** results, char** message) {
  input.dtype = SCULL_FLOAT32;
  input.data = values;
  input.capacity = count * sizeof(float);
  return scull_model_run(model, &input, 1, output, 1, results, message);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"unsafe"
)

const openSize = 32

func check(call func(message **C.char) C.scull_status) error {
	var message *C.char
	if call(&message) == C.SCULL_OK {
		return nil
	}
	defer C.scull_free(message)
	return errors.New(C.GoString(message))
}

func count(tensor C.scull_tensor) int {
	elements := 1
	for _, size := range tensor.shape[:tensor.rank] {
		elements *= int(size)
	}
	return elements
}

type model struct {
	handle        *C.scull_model
	input, output C.scull_tensor
}

// The model takes a batch of one.
func load(path string) (*model, error) {
	text := C.CString(path)
	defer C.free(unsafe.Pointer(text))
	m := &model{}
	err := check(func(message **C.char) C.scull_status {
		status := C.scull_model_load(text, nil, &m.handle, message)
		if status == C.SCULL_OK {
			status = C.scull_model_input(m.handle, 0, &m.input, message)
		}
		if status == C.SCULL_OK {
			status = C.scull_model_output(m.handle, 0, &m.output, message)
		}
		return status
	})
	for axis, size := range m.input.shape[:m.input.rank] {
		if size < 0 && axis == 0 {
			m.input.shape[axis] = 1
		} else if size < 0 {
			m.input.shape[axis] = openSize
		}
	}
	return m, err
}

func (m *model) run(values []float32) ([]float32, error) {
	output := m.output
	var results *C.scull_results
	err := check(func(message **C.char) C.scull_status {
		return C.run(m.handle, m.input, (*C.float)(&values[0]), C.size_t(len(values)), &output, &results, message)
	})
	defer C.scull_results_free(results)
	if err != nil {
		return nil, err
	}
	if output.dtype != C.SCULL_FLOAT32 {
		return nil, errors.New("the model's first output is not float32")
	}
	return append([]float32{}, unsafe.Slice((*float32)(output.data), count(output))...), nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: classify MODEL")
	}
	m, err := load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer C.scull_model_free(m.handle)
	values := make([]float32, count(m.input))
	for i := range values {
		values[i] = float32(i) / float32(len(values))
	}
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			result, err := m.run(values)
			if err != nil {
				log.Fatal(err)
			}
			if len(result) > 4 {
				result = result[:4]
			}
			fmt.Printf("%.4f\n", result)
		}()
	}
	group.Wait()
}
