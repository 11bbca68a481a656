namespace toy { int notC(); }
