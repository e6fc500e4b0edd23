//! Model providers: one module per wire format, each to encode, decode and classify.
